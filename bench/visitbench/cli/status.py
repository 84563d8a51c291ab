"""`bench status`."""

import json
from datetime import timedelta
from itertools import groupby
from typing import Any

from visitbench.cli import options


def status(
    suite: options.AnyRun = None, out: options.Out = options.RESULTS, as_json: options.Json = False
) -> None:
    """Show how far each run has got, and why any trials failed."""
    from visitbench.cli.display import say, show_table
    from visitbench.results.status import find_statuses

    statuses = find_statuses(out, suite)
    if as_json:
        say(json.dumps({"suites": statuses}, indent=2))
        return
    for run in statuses:
        title = "{name}: {state}. Trials: {done:,} done, {left:,} to do, {failed:,} failed.".format(**run)
        rows = (
            (row["cohort"], row["model"], "{splits_done}/{splits}".format(**row)) for row in run["models"]
        )
        show_table(title, ("Cohort", "Model", "Splits done"), rows, numbers_from=2)
        if run["running"]:
            ages = (
                (t["cohort"], t["model"], t["split"], timedelta(seconds=round(t["seconds"])))
                for t in run["running"]
            )
            show_table("Running", ("Cohort", "Model", "Split", "For"), ages, numbers_from=2)
        show_failures(run["failures"])


def show_failures(failures: list[dict[str, Any]]) -> None:
    from visitbench.cli.display import say
    from visitbench.core.words import counted

    for (cohort, model, cause), alike in groupby(failures, lambda f: (f["cohort"], f["model"], f["cause"])):
        first, *others = alike
        say(f"Failed: {model} on {cohort}, {counted(1 + len(others), 'trial')}: {cause}")
        say(f"  Traceback: {first['traceback']}")
