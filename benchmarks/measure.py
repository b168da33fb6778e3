"""Timing tagmine beside a peer, in one run."""

import statistics
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Race:
    """One line of the results. `target` is the least ratio wanted of the peer's time to ours."""

    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None
    remark: str = ""

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds


@dataclass(frozen=True)
class Measurement:
    """A figure that is not a race: quality, memory or growth."""

    what: str
    value: str
    target: str = ""
    met: bool | None = None


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):,g} s"


def cpu_seconds(work, **options):
    """Time work that runs in this process. Other load on the machine disturbs this least."""
    return _median(work, time.process_time, **options)


def wall_seconds(work, **options):
    """Time work that other processes do."""
    return _median(work, time.perf_counter, **options)


def _median(work, clock, *, warm_up=True, runs=9, budget=1.0):
    """Return the median of up to `runs` runs, stopping once they have used `budget` seconds."""
    if warm_up:
        work()
    times = []
    while len(times) < runs and sum(times) < budget:
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)
