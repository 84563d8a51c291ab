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
    done = sum(key in finished for key in asked)
    failed = len({key for search in searches for key in search.failed if key not in finished})
    return Tally(done, failed, len(asked) - done - failed + sum(s.expected - len(s.keys) for s in searches))


def best_trial(trials: Iterable[Trial]) -> Trial | None:
    """Ties go to the earlier trial."""
    return max(trials, key=lambda trial: trial.valid_score, default=None)
