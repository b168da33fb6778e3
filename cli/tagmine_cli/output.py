"""Writes results to a folder, and prints them."""

import json
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from tagmine import Batch, Job
from tagmine.jobs import write_file

REPORT, CRATE = "report.html", "crate.zip"
LONGEST_NAME = 60


class TableFormat(StrEnum):
    TSV = "tsv"
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"
    XLSX = "xlsx"


class FigureFormat(StrEnum):
    SVG = "svg"
    PNG = "png"
    PDF = "pdf"
    JSON = "json"


Out = Annotated[Path, typer.Option("--out", "-o", file_okay=False, help="The folder to write to.")]
Tables = Annotated[TableFormat, typer.Option(help="The format of tables.")]
Figures = Annotated[FigureFormat, typer.Option(help="The format of figures.")]
Crate = Annotated[bool, typer.Option("--crate", help="Also write an RO-Crate, crate.zip.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def save_results(
    work: Job | Batch, out: Path, tables: TableFormat, figures: FigureFormat, *, crate: bool
) -> list[Path]:
    """Write the report and what each job made: for a batch, in a folder named for the job."""
    written = [work.save_report(out / REPORT)]
    if crate:
        written.append(work.save_crate(out / CRATE))
    if isinstance(work, Job):
        return written + _save_job(work, out, tables, figures)
    jobs = [job for job in work.jobs() if job.state == "succeeded"]
    for job, name in zip(jobs, file_names(job.name for job in jobs), strict=True):
        written += _save_job(job, out / name, tables, figures)
    return written


def _save_job(job: Job, folder: Path, tables: TableFormat, figures: FigureFormat) -> list[Path]:
    parts = {
        "tables": [f"{name}.{tables}" for name in job.result["tables"]],
        "figures": [f"{name}.{figures}" for name in job.result["figures"]],
        "files": job.result.get("files", []),
    }
    written = [write_file(folder / "result.json", json.dumps(job.result, indent=2).encode())]
    for kind, names in parts.items():
        for name, file_name in zip(names, file_names(names), strict=True):
            written.append(write_file(folder / kind / file_name, job.download(f"{kind}/{name}")))
    return written


def file_names(names: Iterable[str]) -> list[str]:
    """Return distinct names that stay inside their folder, even where case is ignored."""
    taken, safe = {REPORT, CRATE}, []
    for name in names:
        candidate = stem = re.sub(r"[^\w.+-]|^[.-]", "_", name[-LONGEST_NAME:]) or "_"
        copy = 1
        while candidate.casefold() in taken:
            copy += 1
            candidate = f"{copy}_{stem}"
        taken.add(candidate.casefold())
        safe.append(candidate)
    return safe


def print_json(document: Any) -> None:
    typer.echo(json.dumps(document, indent=2))


def print_rows(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    cells = [columns, *([_printable(row.get(column)) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def print_findings(jobs: Sequence[Job]) -> None:
    for job in jobs:
        said = job.result["finding"] if job.state == "succeeded" else job.state
        typer.secho(_printable(job.name), bold=True)
        typer.echo(textwrap.indent(textwrap.fill(_printable(said), 98), "  "))


def _printable(value: Any) -> str:
    """Return one line of text without the characters that would steer a terminal."""
    return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
