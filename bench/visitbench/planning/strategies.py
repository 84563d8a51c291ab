"""Searches, as generators that yield a batch of choices and are sent back their validation scores.

A search depends only on its arguments and those scores, never on timing or the budget. So replaying it
against stored trials resumes it, and a larger budget only adds trials to its end.
"""

import math
import random
from collections.abc import Generator, Mapping
from typing import Any

from visitbench.store.records import Strategy

Choice = dict[str, Any]
Space = Mapping[str, list[Any]]
Steps = Generator[list[Choice], list[float], None]

FAILED = -math.inf


def start_search(search: Strategy, start: Choice, space: Space, seed: int, batch: int) -> Steps:
    """Every search begins with `start`, and yields no choice twice."""
    return tpe(start, space, seed, batch) if search == "optuna" and space else greedy(start, space)


def most_trials(search: Strategy, space: Space) -> int:
    sizes = [len(values) for values in space.values()]
    return math.prod(sizes) if search == "optuna" else 1 + sum(sizes) - len(sizes)


def greedy(start: Choice, space: Space) -> Steps:
    """Try each value of one key at a time, keeping the best so far. Ties go to the earlier trial."""
    best, (best_score,) = start, (yield [start])
    for key, values in space.items():
        choices = [best | {key: value} for value in values if value != best[key]]
        for choice, score in zip(choices, (yield choices), strict=True):
            if score > best_score:
                best, best_score = choice, score


def tpe(start: Choice, space: Space, seed: int, batch: int) -> Steps:
    """Optuna's TPE, asked in batches of a fixed size and told in order."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Numbers are searched by their place in the list, so that TPE knows which are neighbours.
    places: dict[str, BaseDistribution] = {
        key: IntDistribution(0, len(values) - 1)
        if is_numeric(values)
        else CategoricalDistribution(range(len(values)))
        for key, values in space.items()
    }
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(4, batch))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({key: values.index(start[key]) for key, values in space.items()})
    known: dict[tuple[int, ...], float] = {}
    rng = random.Random(seed)
    while len(known) < most_trials("optuna", space):
        asked = [study.ask(places) for _ in range(batch)]
        points = [tuple(trial.params[key] for key in space) for trial in asked]
        new = [point for point in dict.fromkeys(points) if point not in known]
        if not new:
            # TPE has settled on what it knows. Random points keep every model's budget the same.
            for _ in range(batch):
                study.enqueue_trial({key: rng.randrange(len(values)) for key, values in space.items()})
        choices = [
            start | {key: space[key][at] for key, at in zip(space, point, strict=True)} for point in new
        ]
        known.update(zip(new, (yield choices), strict=True))
        for trial, point in zip(asked, points, strict=True):
            # Scores are not negative, so 0 steers the search away from what failed.
            study.tell(trial, max(known[point], 0.0))


def is_numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)
