"""How much of a sweep is left, in trials, time, disk and memory."""

import time
from collections import defaultdict
from itertools import groupby
from statistics import median

from visitbench.core.model import load_model_class
from visitbench.core.names import NOTES
from visitbench.planning.planner import Planner
from visitbench.planning.search import Search
from visitbench.store.cohorts import read_cohort, read_examples, read_split
from visitbench.store.progress import Tally, count_trials, leaders_kept
from visitbench.store.store import Store

_CHECKPOINT_COPIES = 4
"""The current and best weights, and Adam's two moments."""
_RECORD_BYTES = 3_000
_WORKER_BYTES, _NOTES_BYTES = 600_000_000, 1_200_000_000
_STORING_SECONDS = 0.2


def tally(planner: Planner, searches: list[Search] | None = None) -> Tally:
    return count_trials([search.record for search in searches or planner.searches], planner.trials)


def seconds_left(planner: Planner, slots: int) -> float | None:
    """None until a trial has ended.

    A model's pace is the time that its trials were out, with their scoring, storing and their workers' start.
    Until it has one, the other models' give it, by relative cost if its cost is known.
    """
    spent, running, now = dict(planner.spent), dict(planner.running), time.time()
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    ages: dict[tuple[str, str], list[float]] = defaultdict(list)
    costs = {}
    for search in planner.searches:
        record = search.record
        model = record.cohort, record.model
        costs[model] = search.cost
        ages[model] += [0.0] * (record.expected - len(record.keys))
        for key in list(record.keys):
            trial = planner.trials.get(key)
            if trial or key in record.stopped:
                if key in spent:
                    seconds[model].append(spent[key])
                elif trial:
                    seconds[model].append(trial.seconds + _STORING_SECONDS)
            elif key not in record.failed:
                ages[model].append(spent.get(key, 0) + now - running.get(key, now))
    paces = {model: sum(found) / len(found) for model, found in seconds.items() if found}
    if not paces:
        return None
    left = []
    for model, own in ages.items():
        pace = paces.get(model) or _guessed(model, paces, costs)
        # A trial that has outlasted its estimate is taken to be two thirds done.
        left += [max(pace - age, age / 2) for age in own]
    return max(sum(left) / slots, *left) if left else 0.0


def _guessed(
    model: tuple[str, str], paces: dict[tuple[str, str], float], costs: dict[tuple[str, str], float]
) -> float:
    alike = [other for other in paces if other[0] == model[0]] or list(paces)
    rates = [paces[other] / costs[other] for other in alike if costs[other]]
    if not (rates and costs[model]):
        return median(paces[other] for other in alike)
    return _STORING_SECONDS + costs[model] * median(rates)


def _prediction_bytes(search: Search, store: Store) -> int:
    split = read_split(store, search.first.rows)
    return 4 * (len(split.valid) + len(split.test)) * search.cohort.summary.labels


def _kept_bytes(planner: Planner, search: Search, trials: int) -> float:
    """The predictions that a search keeps after so many trials.

    The k-th random trial leads about once in k. A greedy one builds on the best, and leads once in three.
    """
    finishing = min(trials, 3) if search.rungs else trials
    rarest = 3 if planner.run.search == "greedy" else trials
    leading = sum(1 / min(place, rarest) for place in range(1, finishing + 1))
    size = _prediction_bytes(search, planner.store)
    return size * min(leading, leaders_kept(size))


def _model_bytes(search: Search, store: Store) -> tuple[int, dict[str, int]]:
    """What one trial saves of its model, and what the model adds to the cache."""
    model_class = load_model_class(search.first.model)
    config = model_class.config_class()(**search.first.config)
    examples = read_examples(store, search.first.cohort, search.first.inputs)
    try:
        return model_class.stored_bytes(config, examples), model_class.cached_bytes(config, examples)
    except Exception:  # A model that cannot be built fails its own trials, and no more.
        return search.footprint.weight_bytes, {}


def bytes_needed(planner: Planner, slots: int) -> tuple[int, int]:
    """What the trials to do will leave on disk, and what checkpoints take besides while they run."""
    kept, checkpoints = 0.0, [0]
    cached: dict[tuple[str, str], int] = {}
    by_model = groupby(planner.searches, lambda search: (search.record.cohort, search.record.model))
    for (cohort, _), group in by_model:
        searches = list(group)
        whole = tally(planner, searches)
        if not whole.left:
            continue
        weights, shared = _model_bytes(searches[0], planner.store)
        for name, size in shared.items():
            # Any finished trial that reads it has already written it.
            cached[cohort, name] = 0 if whole.done else cached.get((cohort, name), size)
        for search in searches:
            counts = tally(planner, [search])
            if counts.left:
                kept += _kept_bytes(planner, search, counts.done + counts.left) + counts.left * _RECORD_BYTES
                kept -= _kept_bytes(planner, search, counts.done)
                kept += 0 if counts.done else weights
                paused = counts.left if search.rungs else 1
                checkpoints.append(_CHECKPOINT_COPIES * weights * paused)
    return round(kept) + sum(cached.values()), sum(sorted(checkpoints)[-slots:])


def memory_needed(search: Search, store: Store) -> int:
    """A worker's peak for one of this search's trials, roughly."""
    cohort = read_cohort(store, search.first.cohort)
    arrays = sum(array.nbytes for array in cohort.examples.arrays().values())
    validation = len(read_split(store, search.first.rows).valid) * len(cohort.schema.labels)
    notes = _NOTES_BYTES if NOTES in search.first.inputs else 0
    return _WORKER_BYTES + notes + 4 * arrays + 10 * validation + 6 * search.footprint.weight_bytes
