"""An xlsx workbook's worksheets as tab-separated text, so that one parser serves every file."""

import csv
import io
import re
import zipfile
import zlib
from datetime import timedelta
from functools import reduce
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tagmine_services.errors import InputError
from tagmine_services.limits import limits
from tagmine_services.reading.source import PIECE_BYTES, require_within

ZIP = b"PK\x03\x04"

_COLUMN = re.compile(rb"""r\s*=\s*["']([A-Za-z]{1,9})\d""")
_ROW = re.compile(rb"""r\s*=\s*["'][A-Za-z]*(\d{1,12})""")
_OVERLAP_BYTES = 64
_CELL_BYTES = 32
# What zipfile raises for a broken archive, an unknown compression or a password.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def worksheets(content: bytes, file_name: str) -> dict[str, bytes]:
    """Return each visible worksheet by name. A line of its text is the row of that number."""
    try:
        _require_bounded(zipfile.ZipFile(io.BytesIO(content)), file_name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            sheet.name: _text(workbook.get_sheet_by_name(sheet.name, load_merged_cells=True))
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, KeyError, *_DAMAGE) as error:
        msg = f"{file_name!r} is a zip archive or a damaged workbook; send text files or xlsx."
        raise InputError(msg) from error


def _require_bounded(archive: zipfile.ZipFile, file_name: str) -> None:
    """Count what calamine will unpack, and the rectangles that it will fill with cells."""
    archive.getinfo("xl/workbook.xml")
    size = n_cells = 0
    for member in archive.infolist():
        member.file_size = 2 * limits().max_decompressed_bytes  # the declared size may be false
        height = width = 0
        tail = b""
        with archive.open(member) as stream:
            while piece := stream.read(PIECE_BYTES):
                size += len(piece)
                require_within("decompressed_bytes", size, file_name)
                xml, tail = tail + piece, piece[-_OVERLAP_BYTES:]
                height = max([height, *map(int, set(_ROW.findall(xml)))])
                width = max([width, *map(_column_number, set(_COLUMN.findall(xml)))])
        n_cells += height * width
        require_within("decompressed_bytes", n_cells * _CELL_BYTES, file_name)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)


def _text(sheet: CalamineSheet) -> bytes:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell merged down a column, as a group's name over its samples, belongs to each row.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([_shown(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def _shown(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, timedelta):
        return f"{cell / timedelta(minutes=1):.10g} min"
    return cell.value if isinstance(cell, CellError) else cell
