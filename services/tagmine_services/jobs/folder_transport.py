"""A broker that needs no server: one file per message.

kombu's own ``filesystem://`` lets a reader see a half-written file, which ends the worker.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    do_restore = False

    @property
    def _folder(self) -> Path:
        client: Any = self.connection.client
        return Path(client.transport_options["folder"])

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        draft = self._folder / f"{time.time_ns()}-{os.urandom(4).hex()}.draft"
        draft.write_text(dumps(message))
        draft.rename(draft.with_suffix(".message"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for waiting in self._folder.glob("*.message"):
            with suppress(FileNotFoundError):  # another worker was quicker
                taken = waiting.rename(waiting.with_suffix(".taken"))
                message = loads(taken.read_text())
                taken.unlink()
                return message
        raise Empty


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "folder"
    polling_interval = 0.01
