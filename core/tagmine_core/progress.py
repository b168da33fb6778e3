"""How long loops say where they are. The callback may raise, which ends the work."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[float], None]


def unreported(fraction: float) -> None:
    """The callback for work that nobody watches."""


def between(progress: Progress, start: float, stop: float) -> Progress:
    """Return the callback for a step that takes the work from `start` to `stop`."""
    return lambda fraction: progress(start + fraction * (stop - start))


def tracked(items: Sequence[T], progress: Progress) -> Iterator[T]:
    """Yield `items`, reporting the share that is done after each."""
    for done, item in enumerate(items, start=1):
        yield item
        progress(done / len(items))


def steps(items: Sequence[T], progress: Progress) -> Iterator[tuple[T, Progress]]:
    """Yield each item with the callback for its equal share of the work."""
    for done, item in enumerate(items):
        yield item, between(progress, done / len(items), (done + 1) / len(items))
