"""Turns a figure into its full Vega-Lite spec, or into SVG, PNG or PDF."""

from typing import Literal

from pydantic_core import to_json

from tagmine_services.figures.converter import Converter
from tagmine_services.figures.theme import THEME
from tagmine_services.results.result import Figure, Spec

ImageFormat = Literal["svg", "png", "pdf"]

SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
PIXELS_PER_INCH = 200

_converter = Converter()


def themed(figure: Figure) -> Spec:
    """Return a spec that any Vega-Lite viewer draws as we do."""
    described = {"$schema": SCHEMA, "title": figure.title, "description": figure.caption}
    return described | figure.spec | {"config": THEME}


def render(figure: Figure, extension: ImageFormat) -> bytes:
    """Draw a figure with no use of the network. Only the calling thread waits for it."""
    spec = to_json(themed(figure), inf_nan_mode="null").decode()
    options = {"ppi": PIXELS_PER_INCH} if extension == "png" else {}
    image = _converter.call(f"vegalite_to_{extension}", spec, allowed_base_urls=[], **options)
    return image.encode() if isinstance(image, str) else image
