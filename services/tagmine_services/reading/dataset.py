"""From uploaded files to a dataset."""

import io
from collections.abc import Sequence
from typing import Literal

import pyarrow as pa

from tagmine_services.datasets.dataset import Content, Kind
from tagmine_services.models import RequestModel
from tagmine_services.reading.source import Source


class ReadOptions(RequestModel):
    """What settles an ambiguous file."""

    kind: Kind | None = None
    """Whether the numbers are `counts` or other `values`."""
    orientation: Literal["features_in_rows", "samples_in_rows"] | None = None
    """What the table's rows are."""
    missing: Literal["refuse", "zero"] | None = None
    """With `zero`, an empty cell counts 0."""
    duplicates: Literal["refuse", "sum"] = "refuse"
    """With `sum`, rows that share an id are added up."""


def read_dataset(
    files: Sequence[Source], samples: Source | None, features: Source | None, options: ReadOptions
) -> Content:
    import pandas as pd

    def read(source: Source) -> pd.DataFrame:
        text = io.StringIO(source.text())
        table = pd.read_csv(text, sep=None, engine="python", dtype=str, keep_default_na=False)
        return table.set_index(table.columns[0])

    def sheet(axis: str, table: pd.DataFrame) -> pa.Table:
        columns = {axis: table.index} | {name: table[name] for name in table.columns}
        cells = {name: [cell or None for cell in column] for name, column in columns.items()}
        return pa.table({name: pa.array(column, pa.string()) for name, column in cells.items()})

    table = read(files[0]).apply(pd.to_numeric)
    annotation = read(features).reindex(table.index, fill_value="") if features else table[[]]
    return Content(
        options.kind or "counts",
        pa.table({name: table[name] for name in table.columns}),
        sheet("feature", annotation),
        sheet("sample", read(samples) if samples else table.T[[]]),
    )
