"""How much of a sweep is left, in trials, time and disk."""

from collections import defaultdict
from time import monotonic

from visitbench.evaluation.splits import TEST_SHARE
from visitbench.sweep.cell import Cell
from visitbench.sweep.planner import Planner
from visitbench.sweep.status import Tally, count_trials

_CHECKPOINT_COPIES = 4
"""The current and best weights, and Adam's two moments."""


def tally(planner: Planner, cells: list[Cell] | None = None) -> Tally:
    return count_trials([cell.record for cell in cells or planner.cells], planner.trials)


def seconds_left(planner: Planner, slots: int) -> float | None:
    """From each model's own finished trials, or from the others' by relative cost. None until one ends."""
    timed: dict[tuple[str, str], list[float]] = defaultdict(list)
    left: dict[tuple[str, str], int] = defaultdict(int)
    costs = {}
    for cell in planner.cells:
        model = cell.record.cohort, cell.record.model
        seconds = [planner.trials[key].seconds for key in cell.record.keys if key in planner.trials]
        timed[model] += seconds
        left[model] += cell.record.expected - len(seconds) - len(cell.record.failed)
        costs[model] = cell.cost
    rates = [sum(seconds) / len(seconds) / costs[m] for m, seconds in timed.items() if seconds and costs[m]]
    if not any(timed.values()) or (not rates and any(costs[m] for m in left if left[m])):
        return None
    rate = sum(rates) / max(1, len(rates))
    each = {m: sum(seconds) / len(seconds) if seconds else rate * costs[m] for m, seconds in timed.items()}
    spent = sum(monotonic() - start for start in list(planner.running.values()))
    work = sum(each[model] * count for model, count in left.items()) - spent
    return max(0.0, work) / max(1, min(slots, sum(left.values())))


def bytes_needed(planner: Planner, slots: int) -> int:
    """Predictions of every trial to do, weights of each search's best, and running trials' checkpoints."""
    total, largest = 0, []
    for cell in planner.cells:
        if left := tally(planner, [cell]).left:
            total += left * int(4 * TEST_SHARE * cell.summary.examples * cell.summary.labels)
            total += cell.footprint.weight_bytes
            largest.append(cell.footprint.weight_bytes)
    return total + _CHECKPOINT_COPIES * sum(sorted(largest)[-slots:])
