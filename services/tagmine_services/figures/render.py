"""Turns a figure into its full Vega-Lite spec, or into SVG, PNG or PDF."""

import pickle
import subprocess
import sys
import threading
from typing import Any, Literal

from tagmine_services.errors import ServiceError, UnavailableError
from tagmine_services.figures.theme import THEME
from tagmine_services.results.result import Figure, Spec

ImageFormat = Literal["svg", "png", "pdf"]

SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
PIXELS_PER_INCH = 200


def themed(figure: Figure) -> Spec:
    """Return a spec that any Vega-Lite viewer draws as we do."""
    described = {"$schema": SCHEMA, "title": figure.title, "description": figure.caption}
    return described | figure.spec | {"config": THEME}


def render(figure: Figure, extension: ImageFormat) -> bytes:
    """Draw a figure with no use of the network. Only the calling thread waits for it."""
    options = {"ppi": PIXELS_PER_INCH} if extension == "png" else {}
    image = _converter.call(
        f"vegalite_to_{extension}", themed(figure), allowed_base_urls=[], **options
    )
    return image.encode() if isinstance(image, str) else image


def viewer_script() -> str:
    """Return the JavaScript that draws specs in a browser: Vega, Vega-Lite and `vegaEmbed`."""
    return str(_converter.call("javascript_bundle"))


class _Converter:
    """Calls vl-convert in a helper process, since it holds the interpreter's lock as it draws."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._helper: subprocess.Popen[bytes] | None = None

    def call(self, function: str, *arguments: Any, **options: Any) -> str | bytes:
        with self._turn:
            if self._helper is None or self._helper.poll() is not None:
                command = [sys.executable, "-P", "-m", "tagmine_services.figures.converter"]
                self._helper = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
                )
            requests, answers = self._helper.stdin, self._helper.stdout
            assert requests is not None
            assert answers is not None
            try:
                pickle.dump((function, arguments, options), requests)
                requests.flush()
                answer: str | bytes | Exception = pickle.load(answers)
            except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
                self._helper.kill()
                self._helper.wait()
                raise UnavailableError("The figure renderer stopped; ask again.") from error
        if isinstance(answer, Exception):
            raise ServiceError(f"The figure could not be drawn: {answer}") from answer
        return answer


_converter = _Converter()
