"""How far a run's searches have got."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

from visitbench.store.records import SearchRecord, Trial

_FORMER_LEADERS_BYTES = 100_000_000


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


def leaders_kept(prediction_bytes: float) -> int:
    """How many of a search's latest leaders keep their predictions, if each one's take this much."""
    return 1 + int(_FORMER_LEADERS_BYTES // max(1, prediction_bytes))


def best_trial(trials: Iterable[Trial]) -> Trial | None:
    """Ties go to the earlier trial."""
    return max(trials, key=lambda trial: trial.valid_score, default=None)
