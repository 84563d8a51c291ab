"""How much of a sweep is left, in trials, time and disk."""

from collections import defaultdict
from statistics import fmean
from time import monotonic

from visitbench.evaluation.splits import TEST_SHARE
from visitbench.sweep.cell import Cell
from visitbench.sweep.planner import Planner
from visitbench.sweep.status import Tally, count_trials

_CHECKPOINT_COPIES = 4
"""The current and best weights, and Adam's two moments."""


def tally(planner: Planner, cells: list[Cell] | None = None) -> Tally:
    return count_trials([cell.record for cell in cells or planner.cells], planner.trials)


def seconds_left(planner: Planner, slots: int) -> tuple[float, bool]:
    """The time remaining, and whether that covers every cohort or is only a lower bound.

    A model's finished trials give its pace. Until it has any, the cohort's other models do, by relative cost.
    """
    timed: dict[tuple[str, str], list[float]] = defaultdict(list)
    left: dict[tuple[str, str], int] = defaultdict(int)
    rates: dict[str, list[float]] = defaultdict(list)
    costs = {}
    for cell in planner.cells:
        model = cell.record.cohort, cell.record.model
        seconds = [planner.trials[key].seconds for key in cell.record.keys if key in planner.trials]
        timed[model] += seconds
        left[model] += cell.record.expected - len(seconds) - len(cell.record.failed)
        costs[model] = cell.cost
        rates[cell.record.cohort] += [taken / cell.cost for taken in seconds if cell.cost]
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
    for cell in planner.cells:
        if left := tally(planner, [cell]).left:
            total += left * int(4 * TEST_SHARE * cell.summary.examples * cell.summary.labels)
            total += cell.footprint.weight_bytes
            largest.append(cell.footprint.weight_bytes)
    return total + _CHECKPOINT_COPIES * sum(sorted(largest)[-slots:])
