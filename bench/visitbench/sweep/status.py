"""How far a run has got, read from the store while it runs or after."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from visitbench.sweep.results import Results, load_results


def run_status(results: Results) -> dict[str, Any]:
    """Counts are of distinct trials; `left` is an upper bound while searches are under way."""
    store, run = results.store, results.run
    done = {trial.spec.key for cell in results.cells for trial in cell.trials}
    failures, models = {}, defaultdict[tuple[str, str], list[bool]](list)
    for cell in results.cells:
        record = cell.record
        models[record.cohort, record.model].append(cell.chosen is not None)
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
    asked = {key for cell in run.cells for key in cell.keys}
    left = len(asked - done - failures.keys()) + sum(cell.expected - len(cell.keys) for cell in run.cells)
    ended = "stopped" if left else "failed" if failures else "finished"
    return {
        "name": run.name,
        "state": "running" if store.is_running(run.name) else ended,
        "done": len(done),
        "left": left,
        "failed": len(failures),
        "models": [
            {"cohort": cohort, "model": model, "splits": len(splits), "splits_done": sum(splits)}
            for (cohort, model), splits in models.items()
        ],
        "failures": list(failures.values()),
    }


def find_statuses(out: Path, suite: str | None) -> list[dict[str, Any]]:
    return [run_status(results) for results in load_results(out, suite)]
