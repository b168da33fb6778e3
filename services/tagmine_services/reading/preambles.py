"""What GEO and GCT files say above their tables."""

import re
from dataclasses import dataclass

import pyarrow as pa

from tagmine_services.errors import InputError
from tagmine_services.reading.grid import Grid, split_line
from tagmine_services.reading.layouts import WRONG_FILES

_GEO_BOOKKEEPING = re.compile(
    "geo_accession|status|.*_date|contact_.*|.*protocol.*|data_processing|data_row_count"
    "|supplementary_file.*|relation|channel_count"
)
_CHARACTERISTIC = re.compile(r"([^:]{1,80}): *(.*)")


@dataclass(frozen=True)
class GctSizes:
    n_features: int
    n_samples: int
    n_feature_columns: int = 1
    n_sample_columns: int = 0


def refuse_wrong_file(grid: Grid) -> None:
    for signature, what in WRONG_FILES.items():
        if re.match(signature, grid.text):
            raise InputError(f"{grid.file_name!r} is {what}.")
    for line in grid.preamble:
        if opening := re.match(r"!(\w+)_table_begin", line):
            end = f"!{opening[1]}_table_end"
            if end.encode() not in grid.text:
                msg = (
                    f"{grid.file_name!r} is a truncated GEO file with no {end}; download it again."
                )
                raise InputError(msg)
    is_series = any(line.startswith("!series_matrix") for line in grid.preamble)
    if is_series and sum(not row.cells[0].startswith("!") for row in grid.head) < 2:
        msg = (
            f"{grid.file_name!r} is a GEO series matrix with no table, as is usual for RNA-seq; "
            "upload the counts from the series' supplementary files."
        )
        raise InputError(msg)


def gct_sizes(grid: Grid) -> GctSizes | None:
    """Return the sizes that a GCT file declares on its second line."""
    if not (grid.preamble and re.match(r'"?#1\.[23]\b', grid.preamble[0])):
        return None
    sizes = re.findall(r"\b[0-9]{1,12}\b", " ".join(grid.head[0].cells))
    return GctSizes(*map(int, sizes)) if len(sizes) in (2, 4) else None


def geo_sample_name(grid: Grid) -> str | None:
    found = (re.match(r"\^SAMPLE *= *(\w+)", line) for line in grid.preamble)
    return next((match[1] for match in found if match), None)


def geo_annotation(grid: Grid, samples: list[str]) -> dict[str, pa.Array]:
    """Return a series matrix's description of `samples`, with a column per characteristic."""
    rows = [
        split_line(line, grid.delimiter) for line in grid.preamble if line.startswith("!Sample_")
    ]
    order = next((row[1:] for row in rows if row[0] == "!Sample_geo_accession"), samples)
    columns: dict[str, dict[str, str]] = {}
    for label, *cells in rows:
        field = label.removeprefix("!Sample_").removesuffix("_ch1")
        if _GEO_BOOKKEEPING.fullmatch(field):
            continue
        # One line can hold different characteristics for different samples.
        for sample, cell in zip(order, cells, strict=False):
            pair = _CHARACTERISTIC.fullmatch(cell) if field.startswith("characteristics") else None
            channel = field.removeprefix("characteristics")
            name, value = (pair[1] + channel, pair[2]) if pair else (field, cell)
            if value:
                column = columns.setdefault(name, {})
                column[sample] = f"{column[sample]}; {value}" if sample in column else value
    return {
        name: pa.array([column.get(sample) for sample in samples], pa.string())
        for name, column in columns.items()
    }
