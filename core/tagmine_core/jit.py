"""The two ways in which loops are compiled.

numba's cache does not notice when a called kernel changes in another file, so kernels that call
each other share a file. Parallelism comes from shards, never from ``parallel=True``.
"""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")

# Enough to vectorise sums. NaN and infinity keep their meaning, unlike under ``fastmath=True``.
_REORDERING = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function`, keeping its arithmetic exactly as written."""
    return cast(Callable[P, R], njit(cache=True, nogil=True, error_model="numpy")(function))


def fast_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function`, letting the compiler reorder its arithmetic."""
    compiler = njit(cache=True, nogil=True, error_model="numpy", fastmath=_REORDERING)
    return cast(Callable[P, R], compiler(function))
