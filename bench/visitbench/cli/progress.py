"""A sweep's progress: a live bar on a terminal, and a line now and then in a log."""

from __future__ import annotations

from datetime import timedelta
from threading import Event, Thread
from time import monotonic

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from visitbench.cli.display import console, say
from visitbench.cluster.sweep import Watcher
from visitbench.core.words import counted
from visitbench.planning.estimates import seconds_left, tally
from visitbench.planning.planner import Planner
from visitbench.planning.request import Request
from visitbench.results.session import kept_name

_FIRST_LINE_SECONDS, _LONGEST_QUIET_SECONDS = 10.0, 300.0


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class SweepProgress:
    def __init__(self, planner: Planner, live: bool) -> None:
        self._wants_live = live
        self._planner, self._slots, self._start = planner, 1, monotonic()
        self._console, self._ended = console(), Event()
        self._live = Live(
            console=self._console, transient=True, refresh_per_second=1, get_renderable=self._bar
        )

    def __enter__(self) -> SweepProgress:
        if self._console.is_interactive and self._wants_live:
            self._live.start()
        elif not self._console.is_interactive:
            Thread(target=self._log, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._live.stop()

    def _line(self) -> tuple[int, int, str]:
        self._slots = max(self._slots, len(self._planner.running))
        counts, left = tally(self._planner), seconds_left(self._planner, self._slots)
        ended = counts.done + counts.failed
        total = ended + counts.left
        parts = [f"{counts.done:,}/{total:,} trials"]
        if counts.failed:
            parts.append(f"{counts.failed} failed")
        parts.append(f"{_clock(monotonic() - self._start)} gone")
        if left and left >= 1:
            parts.append(f"about {_clock(left)} left")
        return ended, total, ", ".join(parts)

    def _bar(self) -> Group:
        ended, total, line = self._line()
        running = self._planner.running.copy()
        models = (
            search.record.model for search in self._planner.searches if running.keys() & search.record.keys
        )
        top = Table.grid(Column(ratio=1), Column(no_wrap=True), padding=(0, 2), expand=True)
        top.add_row(ProgressBar(total, ended), line)
        training = Text(f"Training: {', '.join(dict.fromkeys(models))}", style="dim")
        # Short of the edge, or the terminal's echo of Ctrl-C would wrap and leave the bar behind.
        training.truncate(self._console.width - 4, overflow="ellipsis")
        return Group(top, training)

    def _log(self) -> None:
        quiet = _FIRST_LINE_SECONDS
        while not self._ended.wait(quiet):
            say(self._line()[2])
            quiet = min(quiet * 1.3, _LONGEST_QUIET_SECONDS)


class TerminalWatcher(Watcher):
    def __init__(self, request: Request) -> None:
        self._request = request

    def planned(self, planner: Planner) -> None:
        run = planner.run
        for cohort in run.cohorts:
            found = cohort.summary
            sizes = (
                counted(found.patients, "patient"),
                counted(found.examples, "example"),
                counted(found.labels, "label"),
            )
            say(f"{cohort.name}: {found.shown_source}, {', '.join(sizes)}.")
            for model, reason in cohort.left_out.items():
                say(f"  Left out: {model} {reason}.")
        for name, reason in run.skipped.items():
            say(f"{name}: skipped. {reason}")
        if kept := kept_name(planner.earlier):
            say(f"The last run under this name followed an older release's rules. It is kept as {kept}.")
        if self._request.trials and run.search == "none":
            say("--trials has no effect without --search.")
        counts = tally(planner)
        bound = "up to " if counts.left and run.search != "none" else ""
        say(f"{counted(counts.done, 'trial')} done, {bound}{counts.left:,} to do.")

    def training(self, planner: Planner, local: bool) -> SweepProgress:
        """A live bar would draw over a debugger's prompt."""
        return SweepProgress(planner, live=not local)

    def say(self, line: str) -> None:
        say(line)
