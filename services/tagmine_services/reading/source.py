"""An uploaded file, as bytes or as text."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import BinaryIO

from bs4.dammit import UnicodeDammit

from tagmine_services.errors import InputError, TooLargeError
from tagmine_services.limits import limits

PIECE_BYTES = 1 << 20

_MODEST_PIECES = 16
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive",
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    rb"\x1f\x8b": "gzipped twice",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, but not by gzip",
    rb"(?s:.{257})ustar": "a tar archive",
    rb"\x89HDF": "an HDF5 file",
    rb"PAR1\x15": "a Parquet file",
    rb"BAM\x01": "a BAM file of alignments",
    rb"RD[AX]\d\n|X\n\0\0": "an R data file",
    rb"%PDF": "a PDF document",
    rb"(?i:\s*<(!doctype|html|\?xml))": "a web page or XML, as a failed download leaves",
}


@dataclass(frozen=True)
class Source:
    name: str
    """The file's name as it was sent, which may include folders."""
    file: BinaryIO

    def content(self) -> bytes:
        """Return the file's bytes, gunzipped."""
        try:
            # Past a modest size the bytes are first counted, so that a bomb costs no memory.
            pieces = self._pieces()
            first = list(islice(pieces, _MODEST_PIECES))
            if len(first) < _MODEST_PIECES:
                return b"".join(first)
            size = sum(map(len, chain(first, pieces)))
            return self._open().read(size)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            msg = f"{self.name!r} is a truncated or damaged gzip file; copy or download it again."
            raise InputError(msg) from error

    def text(self) -> str:
        """Return the file's text, with ``\\n`` ending its lines."""
        return as_utf8(self.content(), self.name).decode()

    def _pieces(self) -> Iterator[bytes]:
        stream, size = self._open(), 0
        while piece := stream.read(PIECE_BYTES):
            size += len(piece)
            require_within("decompressed_bytes", size, self.name)
            yield piece

    def _open(self) -> BinaryIO | gzip.GzipFile:
        self.file.seek(0)
        is_gzip = self.file.read(len(_GZIP)) == _GZIP
        self.file.seek(0)
        return gzip.GzipFile(fileobj=self.file, mode="rb") if is_gzip else self.file


def as_utf8(content: bytes, file_name: str) -> bytes:
    """Return text in UTF-8 with ``\\n`` ending its lines, and refuse what is not text."""
    for signature, what in _NOT_TEXT.items():
        if re.match(signature, content):
            msg = f"{file_name!r} is {what}; upload what it should hold as text, plain or gzipped."
            raise InputError(msg)
    if not content.isascii():
        text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""
        del content  # at most two copies of a large file are alive at once
        content = unicodedata.normalize("NFC", text).encode()
        del text
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (nul := content.find(b"\0")) >= 0:
        line = content.count(b"\n", 0, nul) + 1
        msg = f"{file_name!r}, line {line}: a NUL byte is not text; save the file as UTF-8 text."
        raise InputError(msg, line=line)
    return content


def require_within(what: str, amount: int, file_name: str, *, weight: float = 1) -> None:
    """Refuse an `amount` above the limit ``max_`` + `what`, against which each counts `weight`."""
    if amount > (most := int(getattr(limits(), f"max_{what}") / weight)):
        msg = (
            f"{file_name!r} goes past the limit of {most:,} {what.replace('_', ' ')}; "
            f"send less, or have TAGMINE_MAX_{what.upper()} raised."
        )
        raise TooLargeError(msg)
