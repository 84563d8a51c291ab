"""What `bench run` shows before, during and after a sweep. Its two entry points return the exit status."""

import shutil
import sys
from itertools import groupby
from pathlib import Path

from rich.filesize import decimal

from visitbench.cli.display import console, say, show_table
from visitbench.cli.progress import TerminalWatcher
from visitbench.cli.status import show_failures
from visitbench.cluster.launch import RESUME
from visitbench.cluster.sweep import Where, run_suite, stop_on_signals
from visitbench.core.errors import RunStopped
from visitbench.core.words import counted
from visitbench.planning.estimates import bytes_needed, tally
from visitbench.planning.plan import make_plan
from visitbench.planning.planner import Planner
from visitbench.planning.request import Request
from visitbench.report.terminal import print_results
from visitbench.results.scores import score_run
from visitbench.results.status import run_status
from visitbench.store.opening import create_store
from visitbench.trials.attempt import disk_is_full


def preview(request: Request, out: Path, where: Where) -> int:
    where.check(request.suite)
    store = create_store(out)
    planner = Planner(make_plan(request, store), store)
    TerminalWatcher(request).planned(planner)
    rows = []
    for (cohort, model), searches in groupby(
        planner.searches, lambda search: (search.record.cohort, search.record.model)
    ):
        counts = tally(planner, list(searches))
        rows.append((cohort, model, counts.done, counts.left))
    show_table("\nTrials", ("Cohort", "Model", "Done", "To do"), rows, numbers_from=2)
    kept, passing = map(decimal, bytes_needed(planner, where.slots))
    free = decimal(shutil.disk_usage(out).free)
    say(f"Disk: about {kept} needed, and up to {passing} more for checkpoints while it runs; {free} free.")
    return 0


def sweep(request: Request, out: Path, where: Where) -> int:
    stop_on_signals()
    try:
        results = run_suite(request, out, where, TerminalWatcher(request))
    except KeyboardInterrupt:
        print(f"Stopped. {RESUME}", file=sys.stderr)
        return 130
    except RunStopped as error:
        print(f"{error} {RESUME}", file=sys.stderr)
        return 1
    except Exception as error:
        if not disk_is_full(error):
            raise
        print(f"The disk is full. Free some space for {out}. {RESUME}", file=sys.stderr)
        return 1
    say("")
    print_results(console(), results, score_run(results))
    elsewhere = "" if out == Path("results") else f" --out {out}"
    say(f"Scores are in {out / results.run.name}. For tables and figures: bench report{elsewhere}")
    if not any(search.failed for search in results.run.searches):
        return 0
    failures = run_status(results)["failures"]
    show_failures(failures)
    print(f"{counted(len(failures), 'trial')} failed. The same command tries them again.", file=sys.stderr)
    return 1
