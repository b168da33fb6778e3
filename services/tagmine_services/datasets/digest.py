"""A hash of what a dataset says, whichever way it was saved."""

import hashlib
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagmine_services.datasets.dataset import Content
from tagmine_services.datasets.dates import as_dates
from tagmine_services.datasets.times import as_durations, as_numbers


def digest(content: Content) -> str:
    """Return a SHA-256 that ignores order, storage types, headers' case and times' spellings."""
    rows = pc.sort_indices(content.features.column(0)).to_numpy().astype(np.int64)
    samples = content.samples.sort_by("sample")
    names = samples.column(0).to_pylist()
    sheet = {
        name.casefold(): _meanings(samples.column(name).to_pylist())
        for name in samples.column_names[1:]
    }
    annotation = sorted(content.features.column_names, key=str.casefold)
    outline = [content.kind, len(rows), names, sheet, [name.casefold() for name in annotation]]
    whole = hashlib.sha256(json.dumps(outline, sort_keys=True).encode())
    for name in annotation:
        whole.update(json.dumps(content.features.column(name).take(rows).to_pylist()).encode())
    for name in names:
        whole.update(_numbers_hash(content.matrix.column(name), rows))
    return whole.hexdigest()


def _meanings(cells: list[str | None]) -> list[str | float | None]:
    """Replace a column of numbers, durations or dates by what they stand for."""
    texts = [cell for cell in dict.fromkeys(cells) if cell is not None]
    meanings: list[str] | list[float] = texts
    if (numbers := as_numbers(texts)) is not None:
        meanings = (numbers + 0.0).tolist()
    elif (durations := as_durations(texts)) is not None:
        meanings = [f"{minutes} min" for minutes in durations]
    elif (dates := as_dates(texts)) is not None:
        meanings = [date.isoformat() for date in dates]
    # Spellings that mean the same, such as 1 and 01, still make different groups.
    if len(set(meanings)) < len(texts):
        meanings = texts
    meaning: dict[str | None, str | float] = dict(zip(texts, meanings, strict=True))
    return [meaning.get(cell) for cell in cells]


def _numbers_hash(column: pa.ChunkedArray, rows: np.ndarray) -> bytes:
    try:
        numbers = column.cast(pa.int32()).to_numpy()
    except pa.ArrowInvalid:
        numbers = column.to_numpy().astype(np.float64)
    if numbers.dtype.kind == "f":
        # Zero and NaN each have several bit patterns.
        numbers = np.where(np.isnan(numbers), np.inf, numbers + 0.0)
    return hashlib.sha256(numbers.take(rows).data).digest()
