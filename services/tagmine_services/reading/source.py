"""An uploaded file, as bytes or as text."""

import gzip
import zlib
from dataclasses import dataclass
from typing import BinaryIO

from bs4.dammit import UnicodeDammit

from tagmine_services.errors import InputError, TooLargeError
from tagmine_services.limits import limits

_GZIP = b"\x1f\x8b"
_PIECE_BYTES = 1 << 20


@dataclass(frozen=True)
class Source:
    name: str
    """The file's name as it was sent, which may include folders."""
    file: BinaryIO

    def content(self) -> bytes:
        """Return the file's bytes, gunzipped. They are counted before any is kept."""
        size = 0
        try:
            stream = self._open()
            while piece := stream.read(_PIECE_BYTES):
                size += len(piece)
                require_within("decompressed_bytes", size, self.name)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            msg = f"{self.name!r} is a truncated or damaged gzip file; copy or download it again."
            raise InputError(msg) from error
        return self._open().read(size)

    def text(self) -> str:
        """Return the file's text, with ``\\n`` ending its lines."""
        return decoded(self.content())

    def _open(self) -> BinaryIO | gzip.GzipFile:
        self.file.seek(0)
        is_gzip = self.file.read(len(_GZIP)) == _GZIP
        self.file.seek(0)
        return gzip.GzipFile(fileobj=self.file, mode="rb") if is_gzip else self.file


def decoded(content: bytes) -> str:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return (text.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")


def require_within(what: str, amount: int, file_name: str) -> None:
    """Refuse an `amount` above the limit called ``max_`` + `what`."""
    if amount > (most := getattr(limits(), f"max_{what}")):
        msg = (
            f"{file_name!r} has more than the limit of {most:,} {what.replace('_', ' ')}; "
            f"send less, or have TAGMINE_MAX_{what.upper()} raised."
        )
        raise TooLargeError(msg)
