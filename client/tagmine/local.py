"""How a client finds the key of a service that the same user started on this machine."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

KEY_FILE = "api-key"
LOOPBACK = {"127.0.0.1", "localhost", "::1"}


def default_data_dir() -> Path:
    return Path(os.environ.get("TAGMINE_DATA_DIR") or platformdirs.user_data_path("tagmine"))


def key_link(port: int) -> Path:
    """Return where `tagmine serve` leaves a link to the key file of its service on `port`."""
    return platformdirs.user_state_path("tagmine") / f"key-for-port-{port}"


def local_key(url: str) -> str | None:
    address = urlsplit(url)
    if address.hostname not in LOOPBACK:
        return None
    files = (key_link(address.port or 80), default_data_dir() / KEY_FILE)
    return next((file.read_text().strip() for file in files if file.is_file()), None)
