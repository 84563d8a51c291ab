"""What `bench run` shows before, during and after a sweep. Its two entry points return the exit status."""

import os
import shutil
import signal
import sys
from itertools import groupby
from pathlib import Path

from rich.filesize import decimal

from visitbench.cli.display import console, say, show_table
from visitbench.cli.progress import SweepProgress
from visitbench.cli.status import show_failures
from visitbench.cluster.sweep import Where, connected, run_missing
from visitbench.report.terminal import print_results
from visitbench.report.text import counted
from visitbench.sweep.attempt import disk_is_full
from visitbench.sweep.estimates import bytes_needed, tally
from visitbench.sweep.plan import make_plan
from visitbench.sweep.planner import Planner
from visitbench.sweep.request import Request
from visitbench.sweep.results import Results
from visitbench.sweep.session import recording
from visitbench.sweep.status import run_status
from visitbench.sweep.store import Store

_RESUME = "Finished trials are kept: run the same command again to resume."


def preview(request: Request, out: Path, where: Where) -> int:
    planner = _plan(request, Store.create(out))
    rows = []
    for (cohort, model), cells in groupby(
        planner.cells, lambda cell: (cell.record.cohort, cell.record.model)
    ):
        counts = tally(planner, list(cells))
        rows.append((cohort, model, counts.done, counts.left))
    show_table("\nTrials", ("Cohort", "Model", "Done", "To do"), rows, numbers_from=2)
    needed = bytes_needed(planner, where.gpus or where.cpus or os.cpu_count() or 1)
    say(f"Disk: about {decimal(needed)} needed, {decimal(shutil.disk_usage(out).free)} free.")
    return 0


def sweep(request: Request, out: Path, where: Where) -> int:
    _stop_on_signals()
    try:
        results = _sweep(request, out, where)
    except KeyboardInterrupt:
        print(f"Stopped. {_RESUME}", file=sys.stderr)
        return 130
    except Exception as error:
        if not disk_is_full(error):
            raise
        print(f"The disk is full. Free some space for {out}. {_RESUME}", file=sys.stderr)
        return 1
    say("")
    print_results(console(), results)
    elsewhere = "" if out == Path("results") else f" --out {out}"
    say(f"Scores are in {out / results.run.name}. For tables and figures: bench report{elsewhere}")
    if not any(cell.failed for cell in results.run.cells):
        return 0
    failures = run_status(results)["failures"]
    show_failures(failures)
    print(f"{counted(len(failures), 'trial')} failed. The same command tries them again.", file=sys.stderr)
    return 1


def _sweep(request: Request, out: Path, where: Where) -> Results:
    store = Store.create(out)
    with store.claim(request.run_name):
        planner = _plan(request, store)
        if not planner.has_work():
            with recording(planner):
                pass
        else:
            with (
                connected(where, planner) as resources,
                recording(planner),
                SweepProgress(planner) as progress,
            ):
                # Ray has just taken SIGTERM for itself.
                _stop_on_signals()
                run_missing(planner, resources, request.suite, progress.begin)
    return Results.of(store, planner.run, planner.trials)


def _plan(request: Request, store: Store) -> Planner:
    planner = Planner(make_plan(request, store), store)
    for cohort in planner.run.cohorts:
        found = cohort.summary
        sizes = f"{found.patients:,} patients, {found.examples:,} examples, {found.labels:,} labels"
        say(f"{cohort.name}: {'simulated ' * found.simulated}{found.source}, {sizes}.")
        for model, reason in cohort.left_out.items():
            say(f"  Left out: {model} {reason}.")
    for name, reason in planner.run.skipped.items():
        say(f"{name}: skipped. {reason}")
    if request.trials and planner.run.search == "none":
        say("--trials has no effect without --search greedy or --search optuna.")
    counts, bound = tally(planner), "up to " * (planner.run.search != "none")
    say(f"{counted(counts.done, 'trial')} done, {bound * bool(counts.left)}{counts.left:,} to do.")
    return planner


def _stop_on_signals() -> None:
    """A scheduler's SIGTERM stops a run as Ctrl-C does."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
