"""`tagmine run`: from files to a report in one command."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from tagmine import Batch, Client, Study
from tagmine_cli import output
from tagmine_cli.embedded import embedded_service
from tagmine_cli.output import FigureFormat, TableFormat
from tagmine_cli.remote import FeatureSheet, Kind, SampleSheet

commands = typer.Typer()


@commands.command()
def run(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A study (.yaml), or a table.")
    ],
    out: output.Out = Path("tagmine-results"),
    *,
    samples: SampleSheet = None,
    features: FeatureSheet = None,
    kind: Kind = None,
    tables: output.Tables = TableFormat.TSV,
    figures: output.Figures = FigureFormat.SVG,
    crate: output.Crate = False,
    as_json: output.AsJson = False,
) -> None:
    """Run a study, or cluster a table, and write the tables, the figures and a report.

    Uses the service at TAGMINE_URL if that is set, and else starts one for the run.
    """
    study = _study(file, samples=samples, features=features, kind=kind)
    out.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made fails before the work
    with ExitStack() as stack:
        address = () if os.environ.get("TAGMINE_URL") else stack.enter_context(embedded_service())
        batch = _finished(study.submit(stack.enter_context(Client(*address))))
        written = output.save_results(batch, out, tables, figures, crate=crate)
        if as_json:
            output.print_json(batch.view | {"files": [str(path) for path in written]})
        else:
            output.print_findings(batch.jobs())
            typer.echo(f"\nReport: {out / output.REPORT}")
        batch.wait()  # raises, for the exit code, if any job did not succeed


def _study(file: Path, **upload: Path | str | None) -> Study:
    if file.suffix.lower() not in (".yaml", ".yml"):
        job = {"analysis": "cluster", "dataset": "@table"}
        table = {"file": file, "name": file.name} | upload
        return Study(f"Clusters of {file.name}", {"cluster": job}, {"table": table})
    if given := [name for name, value in upload.items() if value]:
        raise typer.BadParameter(f"--{given[0]} is for a table; put it in the study file instead.")
    return Study.read(file)


def _finished(batch: Batch) -> Batch:
    try:
        return batch.wait(check=False)
    except KeyboardInterrupt:
        if os.environ.get("TAGMINE_URL"):  # an embedded service ends with the run
            batch.cancel()
        raise
