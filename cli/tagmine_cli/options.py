"""The options that describe an upload or a job, which `run` shares with `upload` and `submit`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

SampleSheet = Annotated[
    Path | None, typer.Option(exists=True, help="A sheet: sample name, then any columns.")
]
FeatureSheet = Annotated[
    Path | None, typer.Option(exists=True, help="A sheet: feature id, then any columns.")
]
Kind = Annotated[str | None, typer.Option(help="counts or values, if the numbers leave doubt.")]
Orientation = Annotated[str | None, typer.Option(help="features_in_rows or samples_in_rows.")]
Missing = Annotated[str | None, typer.Option(help="zero reads an empty cell as 0.")]
Duplicates = Annotated[str | None, typer.Option(help="sum adds up rows that share an id.")]
Decimal = Annotated[str | None, typer.Option(help="point or comma, if 1,234 leaves doubt.")]
Header = Annotated[
    bool | None, typer.Option(help="Whether the first row names the samples, if they are numbers.")
]

Params = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="VALUE is JSON, or else text."),
]
Select = Annotated[str | None, typer.Option(metavar="JSON", help="Narrows the data.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same tables.")]


def job_settings(params: list[str] | None, select: str | None, seed: int | None) -> dict[str, Any]:
    """Return these options as the fields of a job request."""
    return {
        "params": dict(map(_parameter, params or [])),
        "select": _json_or_text(select or "{}"),
        "seed": seed or 0,
    }


def _parameter(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise typer.BadParameter(f"{setting!r} has no value; write NAME=VALUE, as in k=10.")
    return name, _json_or_text(value)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text
