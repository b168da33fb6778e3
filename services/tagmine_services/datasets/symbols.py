"""Finding the feature column that holds the names by which people know genes."""

import re

import pyarrow as pa

_HEADERS = (r".*symbols?", r".*gene.?name", r"name|gene")


def symbol_column(features: pa.Table) -> str | None:
    names: list[str] = sorted(features.column_names[1:])
    for header in _HEADERS:
        for name in names:
            if re.fullmatch(header, name, re.IGNORECASE):
                return name
    return None
