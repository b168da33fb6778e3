"""The rows below a header, parsed by pyarrow in blocks on two threads."""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tagmine_core.arrays import Ints, Mask
from tagmine_services.reading.faults import MOST_FAULTS, Faults, quoted
from tagmine_services.reading.grid import DEFUSED, Grid
from tagmine_services.reading.source import require_within

THREADS = 2
SPARE_LINES = 1_000
"""How far the lines may exceed a limit before they are parsed, since some are not data."""

_COMMENT = r"^(#|!|\^|```)"
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2 << 20, 128
_MOST_LINES_IN_A_CELL = 50


class Block(NamedTuple):
    lines: Ints
    cells: pa.Table


class _Parsed(NamedTuple):
    block: Block
    too_long: list[tuple[int, str, int]]
    """The line, first cell and number of cells of each row that has too many to be parsed."""


@dataclass
class Body:
    grid: Grid
    first_line: int
    width: int
    fewest: int | None = None
    """A number of cells, other than `width`, that a row may have."""

    def blocks(self, faults: Faults, integers: Sequence[int] = ()) -> Iterator[Block]:
        """Yield the rows as text, leaving out comments, empty rows and ragged ones.

        The columns in `integers` come as int32 instead, in each block where they all can.
        """
        n_cells = (self.grid.n_lines - SPARE_LINES) * self._n_columns
        require_within("cells", n_cells // 2, self.grid.file_name)  # up to half may be annotation
        for (lines, cells), too_long in self._parse_ahead(integers):
            for line, first, n_cells in too_long[:MOST_FAULTS]:
                faults.add(line, self._ragged(first, n_cells))
            kept = self._are_data(Block(lines, cells), faults)
            if kept.any():
                yield Block(lines[kept], cells if kept.all() else cells.filter(kept))
            if len(faults) >= MOST_FAULTS:
                raise faults.error()

    def tidied(self, lines: Ints, cells: pa.ChunkedArray, faults: Faults) -> pa.Array:
        """Return a column of text, trimmed. A cell that holds rows of the table is a fault."""
        cells = cells.combine_chunks().fill_null("")
        if self.grid.has_quotes:
            row = rf".*[{self.grid.delimiter}].*"
            swallowing = _mask(pc.match_substring_regex(cells, rf"{row}\n{row}|\n{row}\n"))
            for line in lines[swallowing][:MOST_FAULTS]:
                faults.add(line, "a quotation mark is opened and not closed; close or remove it")
        if self.grid.delimiter == ",":
            cells = pc.replace_substring_regex(cells, DEFUSED, r"\1")
        return pc.utf8_trim_whitespace(cells)

    @cached_property
    def _n_columns(self) -> int:
        """The width, and any empty columns after it."""
        rows = (row for row in self.grid.head if row.line >= self.first_line)
        return max([self.width, *(len(row.cells) for row in rows)])

    def _parse_ahead(self, integers: Sequence[int]) -> Iterator[_Parsed]:
        with ThreadPoolExecutor(THREADS) as threads:
            waiting: deque[Future[_Parsed]] = deque()
            for line, piece in self._pieces():
                waiting.append(threads.submit(self._parse, line, piece, integers))
                if len(waiting) == THREADS:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _pieces(self) -> Iterator[tuple[int, bytes]]:
        """Cut the text between rows, and yield each piece with the number of its first line."""
        stream, line = io.BytesIO(self.grid.text), self.first_line
        for _ in range(line - 1):
            stream.readline()
        size = max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * self._n_columns)
        while piece := stream.read(size):
            n_lines = piece.count(b"\n")
            if n_lines * self._n_columns > size:  # short rows, which padding would multiply
                stream.seek(-len(piece), io.SEEK_CUR)
                piece = b"".join(islice(stream, size // self._n_columns))
                n_lines = piece.count(b"\n")
            rest = [] if piece.endswith(b"\n") else [stream.readline()]
            n_quotes = b"".join([piece, *rest]).count(b'"') if self.grid.has_quotes else 0
            while n_quotes % 2 and len(rest) < _MOST_LINES_IN_A_CELL:
                rest.append(stream.readline())
                n_quotes += rest[-1].count(b'"')
            if rows := b"".join([piece, *rest]).rstrip(b"\n"):
                yield line, self._unpadded(rows)
            line += n_lines + len(rest)

    def _unpadded(self, piece: bytes) -> bytes:
        """Take out the spaces that align columns, or that would hide a quotation mark."""
        if self.grid.delimiter == " ":
            is_padded = any(sign in b"\n%b\n" % piece for sign in (b"  ", b"\n ", b" \n"))
            padding = rb"^ +| +$| +(?= )"
        else:
            is_padded = self.grid.has_quotes and b' "' in piece
            padding = rb'(?<![^%b\n]) +(?=")' % self.grid.delimiter.encode()
        return re.sub(rb'(?m)("[^"\n]*")|' + padding, rb"\1", piece) if is_padded else piece

    def _parse(self, line: int, piece: bytes, integers: Sequence[int]) -> _Parsed:
        if integers:
            with suppress(pa.ArrowInvalid):
                return self._parse_as(line, piece, dict.fromkeys(map(str, integers), pa.int32()))
        return self._parse_as(line, piece, {})

    def _parse_as(self, line: int, piece: bytes, types: dict[str, pa.DataType]) -> _Parsed:
        skipped, too_long = [], []

        def skip(row: pa.csv.InvalidRow) -> str:
            skipped.append(row.number - 1)
            if not re.match(_COMMENT, row.text) and row.text.strip(self.grid.delimiter + " "):
                first = row.text.partition(self.grid.delimiter)[0]
                too_long.append((line + row.number - 1, first, row.actual_columns))
            return "skip"

        names = [str(column) for column in range(self._n_columns)]
        cells = pa.csv.read_csv(
            pa.BufferReader(piece),
            pa.csv.ReadOptions(column_names=names, block_size=len(piece) + 1, use_threads=False),
            pa.csv.ParseOptions(
                delimiter=self.grid.delimiter,
                newlines_in_values=self.grid.has_quotes,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=skip,
            ),
            pa.csv.ConvertOptions(
                column_types=types, default_column_type=pa.string(), null_values=[]
            ),
        )
        lines = line + np.delete(np.arange(cells.num_rows + len(skipped)), skipped)
        return _Parsed(Block(lines, cells), too_long)

    def _are_data(self, block: Block, faults: Faults) -> Mask:
        """Say which rows are data. Only the few that stand out are looked at in full."""
        lines, cells = block
        ragged = _mask(cells.column(self.width - 1).is_null())
        for column in range(self.width, cells.num_columns):
            ragged |= _mask(pc.not_equal(pc.utf8_trim_whitespace(cells.column(column)), ""))
        first = cells.column(0).cast(pa.string())
        odd = ragged | _mask(pc.match_substring_regex(first, _COMMENT + r"|^\s*$"))
        if not odd.any():
            return ~odd
        # No text holds a NUL, so it can part the cells. Those that a short row lacks are null.
        first, *rest = (column.cast(pa.string()) for column in cells.filter(odd).columns)
        rows = pc.binary_join_element_wise(first.fill_null(""), *rest, "\0", null_handling="skip")
        n_cells = pc.count_substring(rows, "\0").to_numpy() + 1
        no_data = rf"^[\s\x00]*$|^# |{_COMMENT}[^\x00]*\x00*$"
        skipped = _mask(pc.match_substring_regex(rows, no_data))
        skipped |= ragged[odd] & _mask(pc.match_substring_regex(rows, _COMMENT))
        faulty = ragged[odd] & ~skipped & (n_cells != self.fewest)
        for row in np.flatnonzero(faulty)[:MOST_FAULTS]:
            faults.add(lines[odd][row], self._ragged(first[row].as_py(), n_cells[row]))
        odd[odd] = skipped | faulty
        return ~odd

    def _ragged(self, first: str, n_cells: int) -> str:
        row = f"the row {quoted(first)}"
        cells = "1 cell" if n_cells == 1 else f"{n_cells} cells"
        return f"{row} has {cells} for {self.width} columns; give it one for each"


def _mask(flags: pa.ChunkedArray) -> Mask:
    return np.array(flags.fill_null(False), dtype=bool)
