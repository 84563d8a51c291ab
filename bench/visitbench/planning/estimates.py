"""How much of a sweep is left, in trials, time and disk."""

from collections import defaultdict
from statistics import fmean
from time import monotonic

from visitbench.planning.planner import Planner
from visitbench.planning.search import Search
from visitbench.store.cohorts import read_split
from visitbench.store.progress import Tally, count_trials

_CHECKPOINT_COPIES = 4
"""The current and best weights, and Adam's two moments."""


def tally(planner: Planner, searches: list[Search] | None = None) -> Tally:
    return count_trials([search.record for search in searches or planner.searches], planner.trials)


def seconds_left(planner: Planner, slots: int) -> tuple[float, bool]:
    """The time remaining, and whether that covers every cohort or is only a lower bound.

    A model's finished trials give its pace. Until it has any, the cohort's other models do, by relative cost.
    """
    timed: dict[tuple[str, str], list[float]] = defaultdict(list)
    left: dict[tuple[str, str], int] = defaultdict(int)
    rates: dict[str, list[float]] = defaultdict(list)
    costs = {}
    for search in planner.searches:
        model = search.record.cohort, search.record.model
        seconds = [planner.trials[key].seconds for key in search.record.keys if key in planner.trials]
        timed[model] += seconds
        left[model] += search.record.expected - len(seconds) - len(search.record.failed)
        costs[model] = search.cost
        rates[search.record.cohort] += [taken / search.cost for taken in seconds if search.cost]
    work, whole = 0.0, True
    for model, count in left.items():
        if known := timed[model] or [rate * costs[model] for rate in rates[model[0]]]:
            work += count * fmean(known)
        elif count:
            whole = False
    work -= sum(monotonic() - start for start in list(planner.running.values()))
    return max(0.0, work) / max(1, min(slots, sum(left.values()))), whole


def bytes_needed(planner: Planner, slots: int) -> int:
    """Predictions of every trial to do, weights of each search's best, and running trials' checkpoints."""
    total, largest = 0, []
    for search in planner.searches:
        if left := tally(planner, [search]).left:
            split = read_split(planner.store, search.first.rows)
            total += left * 4 * (len(split.valid) + len(split.test)) * search.cohort.summary.labels
            total += search.footprint.weight_bytes
            largest.append(search.footprint.weight_bytes)
    return total + _CHECKPOINT_COPIES * sum(sorted(largest)[-slots:])
