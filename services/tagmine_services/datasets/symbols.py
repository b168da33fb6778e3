"""Finding the feature column that holds the names by which people know genes."""

import re

import pyarrow as pa

_HEADERS = (r".*symbols?", r".*gene.?name", r"name|gene")


def symbol_column(features: pa.Table) -> str | None:
    for header in _HEADERS:
        for name in sorted(features.column_names[1:]):
            if re.fullmatch(header, name, re.IGNORECASE):
                return name
    return None
