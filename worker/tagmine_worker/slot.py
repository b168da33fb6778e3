"""The memory that a worker shares with its supervisor."""

import ctypes
import time

from tagmine_services.jobs.queue import Claim


class LapsedClaim(BaseException):
    """Unwinds an analysis whose work is no longer wanted. No analysis should catch it."""


class Slot(ctypes.Structure):
    """The worker writes what it is doing. The supervisor writes only `lapsed`."""

    _fields_ = (
        ("shard", ctypes.c_int64),  # 0 when idle
        ("attempt", ctypes.c_int64),
        ("started", ctypes.c_double),
        ("ended", ctypes.c_double),
        ("fraction", ctypes.c_double),
        ("lapsed", ctypes.c_double),  # the `started` of the work to give up
    )

    def begin(self, claim: Claim) -> None:
        self.attempt, self.started, self.fraction = claim.attempt, time.monotonic(), 0.0
        self.shard = claim.shard

    def report(self, fraction: float) -> None:
        if self.lapsed == self.started:
            raise LapsedClaim
        if fraction > self.fraction:
            self.fraction = min(fraction, 1)

    def end(self) -> None:
        self.ended, self.shard = time.monotonic(), 0
