"""Show a run's progress on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from jaxreg.cli.terminal import console, print_notes, printable
from jaxreg.study import Observer


class _Lines(Observer):
    """For a log file: one line at each tenth of the way."""

    def __init__(self) -> None:
        self.done, self.shown, self.lock = 0.0, 0, threading.Lock()

    def note(self, text: str) -> None:
        print_notes([text])

    def advance(self, doing: str, share: float) -> None:
        with self.lock:
            self.done += share
            self.show(printable(doing))

    def show(self, doing: str) -> None:
        if (tenths := int(10 * self.done)) > self.shown:
            self.shown = tenths
            print(f"[{self.done:4.0%}] {doing}", file=sys.stderr)


@contextmanager
def showing_progress() -> Iterator[Observer]:
    """Yield an observer that draws a bar on a terminal, and writes a few lines elsewhere."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # Redrawn only between pieces of work: a drawing thread would disturb the timings.
    with Progress(
        *columns, console=console(stderr=True), transient=True, auto_refresh=False
    ) as bar:
        task = bar.add_task("reading", total=1.0)

        class Bar(_Lines):
            def show(self, doing: str) -> None:
                bar.update(task, completed=self.done, description=doing, refresh=True)

        yield Bar()
