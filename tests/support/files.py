"""Uploads for tests and benchmarks, made from text, bytes or rows."""

import io

import xlsxwriter

from tagmine_services.reading.dataset import read_dataset
from tagmine_services.reading.options import ReadOptions
from tagmine_services.reading.source import Source


def source(content, name="upload.txt"):
    """Wrap bytes, a path, or text in which `` / `` ends a line."""
    if content is None or isinstance(content, Source):
        return content
    if isinstance(content, str):
        content = content.replace(" / ", "\n").encode()
    elif not isinstance(content, bytes):
        content, name = content.read_bytes(), str(content)
    return Source(name, io.BytesIO(content))


def read(files, samples=None, features=None, **options):
    """Read one table, or a dict of them by file name."""
    named = files if isinstance(files, dict) else {"upload.txt": files}
    sources = [source(content, name) for name, content in named.items()]
    return read_dataset(sources, source(samples), source(features), ReadOptions(**options))


def workbook(**worksheets):
    """Return an xlsx file with these lists of rows."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "d-mmm"}) as book:
        for name, rows in worksheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()
