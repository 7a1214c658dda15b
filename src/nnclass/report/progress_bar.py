"""Showing progress. It starts before a config is read, so it imports nothing heavy."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress
lazy from rich.console import Console

from nnclass.errors import printable
from nnclass.progress import Listener, announce_on_stderr


@contextmanager
def progress_bar(title: str, hidden: bool) -> Iterator[Listener | None]:
    """Yield a listener that moves a bar on standard error, or None for a log or a pipe."""
    announce_on_stderr(not hidden)
    if hidden or not sys.stderr.isatty():
        yield None
        return
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[loss]}"),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=5,
    ) as bar:
        task = bar.add_task(printable(title), total=1.0, loss="")

        def listen(fraction: float, loss: float | None) -> None:
            bar.update(task, completed=fraction, loss="" if loss is None else f"loss {loss:.4f}")

        yield listen
