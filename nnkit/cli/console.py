"""Printing. All text passes through `plain`, so nothing in a user's file can steer a terminal."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any, Self, TextIO, cast

from nnkit.watcher import Watcher

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(value: object) -> str:
    return _CONTROLS.sub(lambda mark: ascii(mark[0])[1:-1], str(value))


def one_line(value: object) -> str:
    return plain(value).replace("\n", "\\n")


class Screen:
    """Standard output or standard error, by way of rich."""

    def __init__(self, errors: bool = False) -> None:
        from rich.console import Console

        self.console = Console(stderr=errors, markup=False, emoji=False, highlight=False)

    @property
    def unicode(self) -> bool:
        return self.console.encoding.startswith("utf")

    def line(self, text: object = "", style: str | None = None) -> None:
        self.console.print(plain(text), style=style)

    def verbatim(self, text: str, style: str | None = None) -> None:
        """Text with no line breaks added, so that a path or a command can be copied from it."""
        self.console.print(plain(text), style=style, soft_wrap=True)

    def facts(self, facts: Iterable[tuple[str, object]]) -> None:
        """Headings, each with a text that wraps beside it."""
        from rich.table import Column, Table

        grid = Table.grid(
            Column(style="bold", min_width=8), Column(overflow="fold"), padding=(0, 2)
        )
        for heading, text in facts:
            grid.add_row(one_line(heading), one_line(text))
        self._trimmed(grid)

    def table(
        self, header: Sequence[object], rows: Iterable[Sequence[object]], align: str = ""
    ) -> None:
        """`align` has an l or an r for each column; those beyond it are set right."""
        from rich.table import Table

        table = Table(box=None, pad_edge=False, header_style="bold", padding=(0, 1))
        table.show_header = bool(header)
        for i, name in enumerate(header or align):
            table.add_column(
                one_line(name),
                justify="left" if align[i : i + 1] == "l" else "right",
                overflow="fold",
            )
        for row in rows:
            table.add_row(*map(one_line, row))
        self._trimmed(table)

    def _trimmed(self, table: Any) -> None:
        if self.console.is_terminal:
            self.console.print(table)
            return
        with self.console.capture() as captured:
            self.console.print(table)
        self.console.file.write(re.sub(r" +\n", "\n", captured.get()))

    def notes(self, notes: Iterable[str]) -> None:
        for note in dict.fromkeys(notes):
            self.line(one_line(note), "yellow")


class _Forgiving:
    """A stream that, once it cannot be written to, takes all text and drops it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)


@contextmanager
def outliving_its_reader() -> Iterator[None]:
    """Work that must not end when its output is closed, as `| head` closes it."""
    out, errors = (cast(TextIO, _Forgiving(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(errors):
        yield


def complain(text: str) -> None:
    Screen(errors=True).verbatim(text, "red")


def print_json(value: Any) -> None:
    print(json.dumps(value), file=sys.__stdout__, flush=True)


class Bar(Watcher):
    """Notes and a progress bar with the time left, on standard error."""

    def __init__(self) -> None:
        self.errors = Screen(errors=True)
        self._task, self._drawn = "", 0.0
        self._bar: Progress | None = None

    def note(self, text: str) -> None:
        self.clear()
        self.errors.verbatim(text, "yellow")

    def progress(self, task: str, done: float, total: float | None) -> None:
        if not sys.stderr.isatty():
            if task != self._task and task not in ("Training", "Evolving"):
                self.errors.line(f"{task} ...")
            self._task = task
        elif done == total:
            self.clear()
        elif task != self._task or time.monotonic() > self._drawn + 0.1:
            if task != self._task or self._bar is None:
                self.clear()
                self._bar = self._new_bar(task)
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
            self._bar.start()
            self._bar.refresh()
            self._task, self._drawn = task, time.monotonic()

    def _new_bar(self, task: str) -> Progress:
        from rich import progress

        # No thread redraws it, since that would take turns with the training.
        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(markup=False, text_format="{task.percentage:>3.0f}%"),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("left"),
            console=self.errors.console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(one_line(task))
        return bar

    def clear(self) -> None:
        """Take the bar away, so that a line can be printed. The next progress brings it back."""
        if self._bar and self._bar.live.is_started:
            self._bar.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
