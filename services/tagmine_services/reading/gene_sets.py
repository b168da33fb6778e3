"""From an uploaded file to gene sets."""

import pyarrow as pa

from tagmine_services.reading.source import Source


def read_gene_sets(file: Source, ontology: Source | None) -> tuple[pa.Table, list[str]]:
    """Return a table of `set`, `description` and `member`, and notes."""
    lines = [line.split("\t") for line in file.text().splitlines()]
    rows = [(cells[0], cells[1], member) for cells in lines for member in cells[2:] if member]
    return pa.table(list(zip(*rows, strict=True)), names=["set", "description", "member"]), []
