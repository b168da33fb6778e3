"""Delimited text: its delimiter, its first rows, and the cells below its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tagmine_core.arrays import Ints, Mask
from tagmine_services.errors import InputError
from tagmine_services.reading.faults import MOST_FAULTS, Faults, quoted
from tagmine_services.reading.source import Source, as_utf8, require_within
from tagmine_services.reading.workbook import ZIP, worksheets

MOST_COLUMNS = 250_000
SPARE_LINES = 1_000
"""How far the lines may exceed a limit before they are parsed, since some are not data."""

_PREAMBLE = re.compile(rb"""(?:(?:"?[#!^].*|```.*|"?sep=.*|[ \t,;]*)\n)*+""")
_COMMENT = r"^(#|!|\^|```)"
# Our CSV files, like many, put an apostrophe before text that a spreadsheet would run.
_DEFUSED = r"^'( *[-+=@].)"
_HEAD_LINES, _FEWEST_HEAD_LINES, _HEAD_BYTES = 100, 8, 1 << 18
_LONGEST_LINE = 8 << 20
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 2 << 20, 256


class Row(NamedTuple):
    line: int
    cells: list[str]


class Block(NamedTuple):
    lines: Ints
    cells: pa.RecordBatch


@dataclass
class Grid:
    """A text file or a worksheet."""

    file_name: str
    text: bytes
    worksheet: str | None = None

    @cached_property
    def preamble(self) -> list[str]:
        """The comments and empty lines at the top."""
        return self.text[: self._start].decode().split("\n")[:-1]

    @cached_property
    def delimiter(self) -> str:
        """The one that splits most of the first lines alike."""
        if self.worksheet is not None:
            return "\t"
        bare = [re.sub(r'"[^"]*"|(?<=\d),(?=\d)', "", line) for line in self._head_lines]
        n_delimited = sum(bool(re.search("[\t;,]", line)) for line in bare)
        candidates = "\t;,|" if 2 * n_delimited > len(bare) else "\t;,| "

        def agreement(delimiter: str) -> int:
            widths = Counter(len(row.cells) for row in _split(self._head_lines, delimiter))
            return max((n for width, n in widths.items() if width > 1), default=0)

        best = max(candidates, key=agreement)
        return best if 3 * agreement(best) >= sum(bool(line.strip()) for line in bare) else "\t"

    @cached_property
    def head(self) -> list[Row]:
        """The first rows below the preamble, with their cells trimmed."""
        rows = _split(self._head_lines, self.delimiter, first_line=len(self.preamble) + 1)
        if any(len(row.cells) > MOST_COLUMNS for row in rows):
            msg = f"{self.file_name!r} has over {MOST_COLUMNS:,} columns; put its features in rows."
            raise InputError(msg)
        return [row for row in rows if any(row.cells)]

    @cached_property
    def n_lines(self) -> int:
        return self.text.count(b"\n") + 1

    def split(self, line: str) -> list[str]:
        return next((row.cells for row in _split([line], self.delimiter)), [])

    def blocks(
        self, first_line: int, width: int, faults: Faults, *, fewest: int | None = None
    ) -> Iterator[Block]:
        """Yield the rows from `first_line` on as text, leaving out comments and empty rows.

        A row with more than `width` cells or fewer is a fault, unless it has just the `fewest`.
        """
        n_columns = max([width, *(len(row.cells) for row in self.head if row.line >= first_line)])
        require_within("cells", (self.n_lines - SPARE_LINES) * n_columns // 2, self.file_name)
        for lines, cells in self._parse(first_line, n_columns, width, faults):
            kept = self._are_rows(Block(lines, cells), width, fewest, faults)
            if kept.any():
                yield Block(lines[kept], cells if kept.all() else cells.filter(kept))
            if len(faults) >= MOST_FAULTS:
                raise faults.error()

    def tidied(self, lines: Ints, cells: pa.ChunkedArray, faults: Faults) -> pa.Array:
        """Return a column of text, trimmed. A cell that holds rows of the table is a fault."""
        cells = cells.combine_chunks().fill_null("")
        if self._has_quotes:
            any_field = rf".*[{self.delimiter}].*"
            rows = rf"{any_field}\n{any_field}|\n{any_field}\n"
            for line in lines[_mask(pc.match_substring_regex(cells, rows))][:MOST_FAULTS]:
                faults.add(line, "a quotation mark is opened and not closed; close or remove it")
        if self.delimiter == ",":
            cells = pc.replace_substring_regex(cells, _DEFUSED, "\\1")
        return pc.utf8_trim_whitespace(cells)

    @cached_property
    def _has_quotes(self) -> bool:
        return b'"' in self.text

    @cached_property
    def _start(self) -> int:
        preamble = _PREAMBLE.match(self.text)
        return preamble.end() if preamble else 0

    @cached_property
    def _head_lines(self) -> list[str]:
        stream = io.BytesIO(self.text)
        stream.seek(self._start)
        lines: list[str] = []
        while len(lines) < _HEAD_LINES and (line := stream.readline(_LONGEST_LINE)):
            lines.append(line.decode(errors="ignore"))
            if len(lines) >= _FEWEST_HEAD_LINES and stream.tell() > self._start + _HEAD_BYTES:
                break
        return lines

    def _body(self, first_line: int) -> pa.Buffer:
        """Return the text from `first_line` on, without the padding that pyarrow would keep."""
        stream = io.BytesIO(self.text)
        for _ in range(first_line - 1):
            stream.readline()
        body = pa.py_buffer(self.text).slice(stream.tell())
        if self.delimiter == " ":
            signs, padding = [b"  ", b"\n ", b" \n"], rb"^ +| +$| +(?= )"
        else:
            signs, padding = [b' "'], rb'(?<=[%b]) +(?=")' % self.delimiter.encode()
        if (self.delimiter == " " or self._has_quotes) and any(s in self.text for s in signs):
            return pa.py_buffer(re.sub(rb'(?m)("[^"\n]*")|' + padding, rb"\1", body.to_pybytes()))
        return body

    def _parse(
        self, first_line: int, n_columns: int, width: int, faults: Faults
    ) -> Iterator[Block]:
        long_rows: list[int] = []

        def skip(row: pa.csv.InvalidRow) -> str:
            long_rows.append(row.number - 1 - len(long_rows))
            if not re.match(_COMMENT, row.text) and row.text.strip(self.delimiter + " "):
                faults.add(first_line + row.number - 1, _ragged(row.actual_columns, width))
            return "error" if len(faults) > 50 * MOST_FAULTS else "skip"

        if not (body := self._body(first_line)).size:
            return
        reading = pa.csv.ReadOptions(
            column_names=[str(column) for column in range(n_columns)],
            block_size=max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * n_columns),
            use_threads=False,
        )
        parsing = pa.csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=self._has_quotes,
            ignore_empty_lines=False,
            pad_short_rows=True,
            invalid_row_handler=skip,
        )
        as_text = pa.csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False)
        n_read = 0
        try:
            for cells in pa.csv.open_csv(pa.BufferReader(body), reading, parsing, as_text):
                rows = n_read + np.arange(cells.num_rows)
                n_read += cells.num_rows
                yield Block(first_line + rows + np.searchsorted(long_rows, rows, "right"), cells)
        except pa.ArrowInvalid as error:
            if not faults:
                problem = "a row from here on never ends; look for an unclosed quotation mark"
                faults.add(first_line + n_read, problem)
            raise faults.error() from error

    def _are_rows(self, block: Block, width: int, fewest: int | None, faults: Faults) -> Mask:
        """Say which of the block's rows are data. Only the few that stand out are joined up."""
        lines, cells = block
        ragged = _mask(cells.column(width - 1).is_null())
        for column in range(width, cells.num_columns):
            ragged |= _mask(pc.not_equal(pc.utf8_trim_whitespace(cells.column(column)), ""))
        odd = ragged | _mask(pc.match_substring_regex(cells.column(0), _COMMENT + r"|^\s*$"))
        if not odd.any():
            return ~odd
        # An empty first part keeps the join from dropping a row of nulls.
        joined = pc.binary_join_element_wise(
            "", *cells.filter(odd).columns, "\0", null_handling="skip"
        )
        joined = pc.utf8_slice_codeunits(joined, 1)
        n_cells = pc.count_substring(joined, "\0").to_numpy() + 1
        skipped = _mask(
            pc.match_substring_regex(joined, rf"^[\s\x00]*$|^# |{_COMMENT}[^\x00]*\x00*$")
        )
        skipped |= ragged[odd] & _mask(pc.match_substring_regex(joined, _COMMENT))
        faulty = ragged[odd] & ~skipped & (n_cells != fewest)
        for row in np.flatnonzero(faulty)[:MOST_FAULTS]:
            first = joined[row].as_py().partition("\0")[0]
            faults.add(lines[odd][row], _ragged(n_cells[row], width, f"the row {quoted(first)}"))
        odd[odd] = skipped | faulty
        return ~odd


def grids_of(source: Source) -> list[Grid]:
    """Return the file's text, or those of its worksheets that hold anything."""
    if source.starts_with(ZIP):
        texts = worksheets(source.content(), source.name).items()
        grids = [Grid(source.name, as_utf8(text, source.name), name) for name, text in texts]
    else:
        grids = [Grid(source.name, as_utf8(source.content(), source.name))]
    if not (filled := [grid for grid in grids if grid.head]):
        msg = f"{source.name!r} holds no table; check that it was saved or exported in full."
        raise InputError(msg)
    return filled


def _split(lines: list[str], delimiter: str, first_line: int = 1) -> list[Row]:
    if delimiter == " ":
        lines = [line.strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = first_line
    try:
        for cells in reader:
            if delimiter == ",":
                cells = [re.sub(_DEFUSED, r"\1", cell) if "'" in cell else cell for cell in cells]
            rows.append(Row(line, [cell.strip() for cell in cells]))
            line = first_line + reader.line_num
    except csv.Error:  # a cell of 128 kB: the wrong delimiter, or an unclosed quotation mark
        pass
    return rows


def _ragged(n_cells: int, width: int, row: str = "the row") -> str:
    return f"{row} has {n_cells} cells where the table has {width} columns; give it one for each"


def _mask(flags: pa.Array) -> Mask:
    return np.array(flags.fill_null(False), dtype=bool)
