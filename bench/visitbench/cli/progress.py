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
from visitbench.cluster.resources import Phase
from visitbench.report.text import counted
from visitbench.sweep.estimates import seconds_left, tally
from visitbench.sweep.planner import Planner

_FIRST_LINE_SECONDS, _LONGEST_QUIET_SECONDS = 10.0, 300.0


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class SweepProgress:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._slots, self._start = planner, 1, monotonic()
        self._console, self._ended = console(), Event()
        self._live = Live(
            console=self._console, transient=True, refresh_per_second=1, get_renderable=self._bar
        )

    def __enter__(self) -> SweepProgress:
        if self._console.is_interactive:
            self._live.start()
        else:
            Thread(target=self._log, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._live.stop()

    def begin(self, phase: Phase) -> None:
        self._slots = phase.slots
        kind = {None: "trials", True: "heavy trials", False: "light trials"}[phase.heavy]
        gpus = counted(phase.workers, "GPU") if phase.workers > 1 else f"{phase.gpu_share:.2g} GPU"
        each = "" if phase.heavy is None else f", {gpus} each"
        say(f"Running {kind} on {counted(phase.slots, 'worker')}{each}.")

    def _line(self) -> tuple[int, int, str]:
        counts, (left, whole) = tally(self._planner), seconds_left(self._planner, self._slots)
        ended, total = counts.done + counts.failed, counts.done + counts.failed + counts.left
        parts = [f"{counts.done:,}/{total:,} trials", *[f"{counts.failed} failed"] * bool(counts.failed)]
        parts += [f"{_clock(monotonic() - self._start)} gone"]
        parts += [f"{'about' if whole else 'over'} {_clock(left)} left"] if left >= 1 else []
        return ended, total, ", ".join(parts)

    def _bar(self) -> Group:
        ended, total, line = self._line()
        running = self._planner.running.copy()
        models = (cell.record.model for cell in self._planner.cells if running.keys() & cell.record.keys)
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
