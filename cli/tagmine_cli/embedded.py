"""A private service that lasts for one command."""

import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from tagmine import TagmineError
from tagmine_cli.serving import attached_command

OWN_SETTINGS = {
    "TAGMINE_DATABASE_URL": "",
    "TAGMINE_BROKER_URL": "",
    "TAGMINE_LOG_LEVEL": "ERROR",
    "TAGMINE_WARM_UP": "false",  # the study's own jobs compile what they need
}


@contextmanager
def embedded_service() -> Iterator[tuple[str, str]]:
    """Give the URL and the key of a service whose data is deleted afterwards."""
    key = secrets.token_urlsafe(32)
    environment = os.environ | OWN_SETTINGS | {"TAGMINE_API_KEY": key}
    with (
        tempfile.TemporaryDirectory(prefix="tagmine-") as folder,
        attached_command(
            "serve", "--port", 0, "--data-dir", folder, env=environment, stdout=subprocess.PIPE
        ) as service,
    ):
        match service.stdout and service.stdout.readline().decode().split():
            case ["Serving", url, *_]:
                yield url, key
            case _:
                msg = "The embedded service did not start; its message is above."
                raise TagmineError(msg)
