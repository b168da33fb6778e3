"""The client: uploads data, and submits and finds work."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Self, TypeAlias
from urllib.parse import quote

from tagmine.connection import Connection, Document, Stored
from tagmine.frames import as_csv
from tagmine.jobs import POLL_SECONDS, Batch, Job

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | PathLike[str] | pd.DataFrame | pd.Series"
Collection = Literal["datasets", "gene-sets", "transcriptomes", "jobs", "batches", "analyses"]

REQUEST_KEYS = frozenset({"select", "seed", "reference", "callback_url"})


@dataclass(frozen=True)
class Upload:
    """A dataset, gene sets or a transcriptome. `view` is the server's description of it."""

    id: str
    view: Document = field(repr=False)


class Client:
    """A connection to a tagmine service.

    `url` defaults to TAGMINE_URL, or else to this machine; `key` to TAGMINE_API_KEY, or else to
    that of a service on this machine. A request that meets a passing fault is repeated, with
    pauses of up to `patience` seconds in all.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, patience: float = 60
    ) -> None:
        self._connection = Connection(url, key, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def upload(
        self,
        file: "Source | list[Source] | tuple[Source, ...] | Iterator[Source]",
        samples: "Source | None" = None,
        features: "Source | None" = None,
        **options: str | bool | None,
    ) -> Upload:
        """Make a dataset of a feature by sample table, or of a list of one file for each sample.

        `samples` and `features` are sheets that describe them. `options` are `name`, `kind`,
        `orientation`, `missing`, `duplicates`, `decimal` and `header`.
        """
        tables = list(file) if isinstance(file, list | tuple | Iterator) else [file]
        if not any(isinstance(table, str | PathLike) for table in tables):
            options.setdefault("header", True)  # a frame's samples may be named by numbers
        sheets = [("samples", samples), ("features", features)]
        return self._upload("datasets", [("file", table) for table in tables] + sheets, options)

    def upload_gene_sets(
        self, file: Source, ontology: "Source | None" = None, **options: str | None
    ) -> Upload:
        """Upload GMT, a two-column table, or GAF with its OBO ontology."""
        return self._upload("gene-sets", [("file", file), ("ontology", ontology)], options)

    def upload_transcriptome(self, file: Source, **options: str | None) -> Upload:
        """Upload FASTA."""
        return self._upload("transcriptomes", [("file", file)], options)

    def submit(
        self,
        analysis: str,
        dataset: Stored | str,
        params: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> Job:
        """Queue a job.

        `settings` are `select`, `seed`, `reference` and `callback_url`, and any parameter of the
        analysis: `k=10` is short for `params={"k": 10}`.
        """
        return self._submit(analysis, dataset, params, settings, wait=0)

    def run(
        self,
        analysis: str,
        dataset: Stored | str,
        params: Mapping[str, Any] | None = None,
        *,
        timeout: float = math.inf,
        progress: bool = True,
        **settings: Any,
    ) -> Job:
        """Submit a job and wait for it to succeed. A small one takes a single request."""
        job = self._submit(analysis, dataset, params, settings, wait=POLL_SECONDS)
        return job.wait(timeout, progress=progress)

    def submit_batch(self, jobs: Mapping[str, Mapping[str, Any]], **request: Any) -> Batch:
        """Queue job requests by name, all or none. In one, "@NAME" stands for another."""
        view = self._connection.post(Batch.collection, {"jobs": jobs} | request)
        return Batch(self._connection, view)

    def job(self, job_id: str) -> Job:
        return Job.find(self._connection, job_id)

    def batch(self, batch_id: str) -> Batch:
        return Batch.find(self._connection, batch_id)

    def items(self, collection: Collection, **filters: Any) -> Iterator[Document]:
        """Yield the project's things of one kind. Jobs filter by `state`, `reference`, `batch`."""
        return self._connection.items(f"/v1/{collection}", **filters)

    def delete(self, collection: Collection, thing: Stored | str) -> None:
        thing_id = thing if isinstance(thing, str) else thing.id
        self._connection.request("DELETE", f"/v1/{collection}/{quote(thing_id, safe='')}")

    def _submit(
        self,
        analysis: str,
        dataset: Stored | str,
        params: Mapping[str, Any] | None,
        settings: Document,
        wait: int,
    ) -> Job:
        request = {key: settings.pop(key) for key in REQUEST_KEYS & settings.keys()}
        params = {**(params or {}), **settings}
        body = {"analysis": analysis, "dataset": dataset, "params": params} | request
        return Job(self._connection, self._connection.post(Job.collection, body, wait=wait))

    def _upload(
        self,
        collection: Collection,
        sources: Sequence[tuple[str, "Source | None"]],
        options: Mapping[str, str | bool | None],
    ) -> Upload:
        fields = {name: value for name, value in options.items() if value is not None}
        with ExitStack() as opened:
            files = [
                (part, _as_file(source, opened)) for part, source in sources if source is not None
            ]
            answer = self._connection.request("POST", f"/v1/{collection}", data=fields, files=files)
        return Upload(answer.json()["id"], answer.json())


def _as_file(source: Source, opened: ExitStack) -> tuple[str, IO[bytes] | bytes]:
    """Return the name and the content of a path or a data frame."""
    if isinstance(source, str | PathLike):
        return Path(source).name, opened.enter_context(Path(source).open("rb"))
    return "table.csv", as_csv(source)
