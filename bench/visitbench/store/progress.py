"""How far a run's searches have got."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

from visitbench.store.records import SearchRecord, Trial


@dataclass(frozen=True)
class Tally:
    """Distinct trials."""

    done: int
    failed: int
    left: int
    """At most: a search may meet trials that another has run."""


def count_trials(searches: list[SearchRecord], finished: Container[str]) -> Tally:
    asked = {key for search in searches for key in search.keys}
    ended = {key for search in searches for key in search.keys if key in finished or key in search.stopped}
    failed = {key for search in searches for key in search.failed} - ended
    unasked = sum(search.expected - len(search.keys) for search in searches)
    return Tally(len(ended), len(failed), len(asked - ended - failed) + unasked)


def leaders(trials: Iterable[Trial]) -> list[Trial]:
    """Those that were ever the best so far, and so are chosen under some budget."""
    found: list[Trial] = []
    for trial in trials:
        if not found or trial.valid_score > found[-1].valid_score:
            found.append(trial)
    return found


def best_trial(trials: Iterable[Trial]) -> Trial | None:
    """Ties go to the earlier trial."""
    return max(trials, key=lambda trial: trial.valid_score, default=None)
