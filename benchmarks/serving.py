"""A real service for the benchmarks that go through HTTP."""

import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.servers import Postgres
from tests.support.service import prepared


@contextmanager
def running(workers=2, **settings):
    """Give a service on Postgres and Redis."""
    with (
        closing(Postgres()) as postgres,
        tempfile.TemporaryDirectory() as folder,
        prepared(Path(folder), postgres, **settings) as service,
    ):
        service.serve("--concurrency", workers)
        yield service
