"""How far a run has got, read from the store while it runs or after."""

import time
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from visitbench.results.runs import Results, load_results
from visitbench.store.progress import Tally, count_trials


def _state(counts: Tally, live: bool) -> str:
    if live:
        return "running"
    if counts.left:
        return "stopped"
    return "failed" if counts.failed else "finished"


def run_status(results: Results) -> dict[str, Any]:
    store, run = results.store, results.run
    done = {trial.key for search in results.searches for trial in search.trials}
    failures = {}
    models: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for search in results.searches:
        record = search.record
        models[record.cohort, record.model].append(search.chosen is not None)
        for key in record.failed:
            if key not in done:
                failure = store.failure(key)
                failures[key] = {
                    "cohort": record.cohort,
                    "model": record.model,
                    "split": record.split,
                    "cause": failure.cause if failure else "unknown",
                    "traceback": str(store.failure_file(key)),
                }
    counts = count_trials(run.searches, done)
    live = store.is_running(run.name)
    return {
        "name": run.name,
        "state": _state(counts, live),
        **asdict(counts),
        "running": [
            trial.model_dump(exclude={"since"}) | {"seconds": round(time.time() - trial.since, 1)}
            for trial in (store.running(run.name) if live else ())
        ],
        "models": [
            {"cohort": cohort, "model": model, "splits": len(splits), "splits_done": sum(splits)}
            for (cohort, model), splits in models.items()
        ],
        "failures": list(failures.values()),
    }


def find_statuses(out: Path, suite: str | None) -> list[dict[str, Any]]:
    return [run_status(results) for results in load_results(out, suite)]
