"""The places in a request that name other things, and the ``@NAME`` references among them.

A reference to a job becomes the job's id at submission. One to a job's k or dataset is stored as
``@`` + the job's id, until that job has ended.
"""

from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tagmine_services.errors import InputError, listed
from tagmine_services.models import Request

# Each key that can name a job, and what that job has to give.
WANTED = {
    "dataset": "dataset",
    "k": "k",
    "clustering": "clustering",
    "clusterings": "clustering",
    "job": None,
}
TAKEN_FROM_SUMMARY = ("dataset", "k")
UPLOAD_KEYS = ("dataset", "gene_sets", "transcriptome")


def replaced(request: Request, replace: Callable[[str, str], Any]) -> Request:
    """Return `request` with every id or reference swapped for ``replace(key, value)``."""

    def visit(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: visit(inner, item) for inner, item in value.items()}
        if isinstance(value, list):
            return [visit(key, item) for item in value]
        is_id = isinstance(value, str) and (key in WANTED or key in UPLOAD_KEYS)
        return replace(key, value) if is_id and (key != "k" or value.startswith("@")) else value

    return {key: visit(key, value) for key, value in request.items()}


def mentions(request: Request) -> list[tuple[str, str]]:
    """Return each key and value that names an upload or a job."""
    found: list[tuple[str, str]] = []
    replaced(request, lambda key, value: found.append((key, value)))
    return found


def jobs_named(request: Request) -> set[str]:
    """Return the jobs that a request names for more than their k or their dataset."""
    keys = WANTED.keys() - TAKEN_FROM_SUMMARY
    return {value for key, value in mentions(request) if key in keys}


def names_upload(key: str, value: str) -> bool:
    return key in UPLOAD_KEYS and not value.startswith("@")


def with_ids(request: Request, ids: Mapping[str, str]) -> Request:
    """Swap the names of a batch's jobs for their `ids`."""

    def to_id(key: str, value: str) -> str:
        if not value.startswith("@"):
            return value
        if key not in WANTED or value[1:] not in ids:
            msg = (
                f"`{key}` is {value!r}, which is no job of the same batch that could give it; "
                f"use an id, or @ and one of the batch's names ({listed(ids)})."
            )
            raise InputError(msg)
        return "@" * (key in TAKEN_FROM_SUMMARY) + ids[value[1:]]

    return replaced(request, to_id)


def with_results(request: Request, summary_of: Callable[[str], Mapping[str, Any]]) -> Request:
    """Fill in the k and the dataset that come from other jobs."""

    def to_result(key: str, value: str) -> Any:
        if not value.startswith("@"):
            return value
        if (result := summary_of(value[1:]).get(key)) is None:
            msg = f"Job {value[1:]!r} found no {key}; give `{key}` a value of its own."
            raise InputError(msg)
        return result

    return replaced(request, to_result)


def refuse_cycles(requests: Mapping[str, Request]) -> None:
    graph = {
        name: [value[1:] for _, value in mentions(request) if value.startswith("@")]
        for name, request in requests.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        msg = f"These jobs wait for each other in a cycle: {listed(error.args[1])}; break it."
        raise InputError(msg) from error
