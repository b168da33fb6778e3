"""Shows how far work has come, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


@contextmanager
def progress_bar(*, shown: bool) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that shows a share and a stage: as a bar, or in a log a line per tenth."""
    if not shown:
        yield lambda share, stage: None
        return

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    is_live = console.is_terminal or console.is_jupyter
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    doing = TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, doing, console=console, transient=True, disable=not is_live)
    task = bar.add_task("", total=1)

    def show(share: float, stage: str) -> None:
        if not is_live and int(10 * share) > int(10 * bar.tasks[task].completed):
            console.print(f"{share:4.0%} {stage}", soft_wrap=True)
        bar.update(task, completed=share, description=stage)

    with bar:
        yield show
