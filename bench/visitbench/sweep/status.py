"""How far a run has got, read from the store while it runs or after."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from visitbench.sweep.records import CellRecord
from visitbench.sweep.results import Results, load_results


@dataclass(frozen=True)
class Tally:
    """Distinct trials."""

    done: int
    failed: int
    left: int
    """At most: a search may meet trials that another has run."""


def count_trials(cells: list[CellRecord], finished: Container[str]) -> Tally:
    asked = {key for cell in cells for key in cell.keys}
    done = sum(key in finished for key in asked)
    failed = len({key for cell in cells for key in cell.failed if key not in finished})
    return Tally(done, failed, len(asked) - done - failed + sum(c.expected - len(c.keys) for c in cells))


def run_status(results: Results) -> dict[str, Any]:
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
    counts = count_trials(run.cells, done)
    ended = "stopped" if counts.left else "failed" if counts.failed else "finished"
    return {
        "name": run.name,
        "state": "running" if store.is_running(run.name) else ended,
        **asdict(counts),
        "models": [
            {"cohort": cohort, "model": model, "splits": len(splits), "splits_done": sum(splits)}
            for (cohort, model), splits in models.items()
        ],
        "failures": list(failures.values()),
    }


def find_statuses(out: Path, suite: str | None) -> list[dict[str, Any]]:
    return [run_status(results) for results in load_results(out, suite)]
