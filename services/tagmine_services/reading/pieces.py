"""Cutting a grid's text between rows, into pieces that can be parsed apart."""

import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from tagmine_services.reading.grid import Grid, count

_ENOUGH_PIECES = 8  # to keep both threads busy to the end
_FEWEST_BYTES, _MOST_BYTES, _BYTES_PER_COLUMN = 512 << 10, 2 << 20, 128
_MOST_LINES_IN_A_CELL = 50


def pieces(grid: Grid, line: int, n_columns: int) -> Iterator[tuple[int, bytes]]:
    """Yield the text from `line` on, each piece with the number of its first line."""
    stream = io.BytesIO(grid.text)
    for _ in range(line - 1):
        stream.readline()
    share = min(len(grid.text) // _ENOUGH_PIECES, _MOST_BYTES)
    size = max(share, _FEWEST_BYTES, _BYTES_PER_COLUMN * n_columns)
    while piece := stream.read(size):
        if count(piece, "\n") * n_columns > size:  # short rows, which padding would multiply
            stream.seek(-len(piece), io.SEEK_CUR)
            piece = b"".join(islice(stream, size // n_columns))
        parts = [piece] if piece.endswith(b"\n") else [piece, stream.readline()]
        n_quotes = sum(count(part, '"') for part in parts) if grid.has_quotes else 0
        while n_quotes % 2 and len(parts) <= _MOST_LINES_IN_A_CELL:
            parts.append(stream.readline())
            n_quotes += count(parts[-1], '"')
        piece = b"".join(parts)
        if rows := _unpadded(grid, piece).rstrip(b"\n"):
            yield line, rows
        line += count(piece, "\n")


def _unpadded(grid: Grid, piece: bytes) -> bytes:
    """Take out the spaces that align columns, or that would hide a quotation mark."""
    if grid.delimiter == " ":
        is_gap = np.frombuffer(b"\n%b\n" % piece.rstrip(b"\n"), np.uint8) <= ord(" ")
        is_padded = (is_gap[1:] & is_gap[:-1]).any()
        padding = rb"^ +| +$| +(?= )"
    else:
        is_padded = grid.has_quotes and b" " in piece and b' "' in piece
        padding = rb'(?<![^%b\n]) +(?=")' % grid.delimiter.encode()
    return re.sub(rb'(?m)("[^"\n]*")|' + padding, rb"\1", piece) if is_padded else piece
