"""Progress on standard error: bars on a terminal, single lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from torchship.reports.escaping import printable
from torchship.system.context import Advance, Progress


class ConsoleProgress(Progress):
    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose

    def step(self, message: str) -> None:
        print(printable(message), file=sys.stderr, flush=True)

    def output(self, line: str) -> None:
        if self._verbose:
            self.step(line.expandtabs())

    @contextmanager
    def bar(self, label: str, *, in_bytes: bool = False) -> Iterator[Advance]:
        if self._verbose or not sys.stderr.isatty():
            self.step(label)
            yield lambda done, total: None
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
            task = bars.add_task(printable(label), total=None)
            yield lambda done, total: bars.update(task, completed=done, total=total or None)
