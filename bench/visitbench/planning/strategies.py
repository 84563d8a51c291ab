"""Searches, as generators that yield a round of choices and are sent back their validation scores.

A search depends only on its arguments and those scores, never on timing. So replaying it against stored
trials resumes it, and a larger budget only adds configurations to its end.
"""

import math
import random
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, NamedTuple

from visitbench.store.records import Strategy

Choice = dict[str, Any]
Space = Mapping[str, list[Any]]
FAILED = -math.inf
KEPT_SHARE = 3
"""Halving keeps one trial in this many at each rung."""


class Round(NamedTuple):
    choices: list[Choice]
    epochs: int | None = None
    """Score them as they were after this many epochs. None means trained to the end."""
    stopped: Sequence[Choice] = ()
    """Earlier choices that will get no further."""


Steps = Generator[Round, list[float], None]


def start_search(search: Strategy, start: Choice, space: Space, seed: int, batch: int) -> Steps:
    """Every search begins with `start`, and yields no choice twice."""
    return tpe(start, space, seed, batch) if search == "optuna" and space else greedy(start, space)


def most_trials(search: Strategy, space: Space) -> int:
    sizes = [len(values) for values in space.values()]
    return math.prod(sizes) if search in ("optuna", "halving") else 1 + sum(sizes) - len(sizes)


def greedy(start: Choice, space: Space) -> Steps:
    """Try each value of one key at a time, keeping the best so far. Ties go to the earlier trial."""
    best, (best_score,) = start, (yield Round([start]))
    for key, values in space.items():
        choices = [best | {key: value} for value in values if value != best[key]]
        for choice, score in zip(choices, (yield Round(choices)), strict=True):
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
        known.update(zip(new, (yield Round(choices)), strict=True))
        for trial, point in zip(asked, points, strict=True):
            # Scores are not negative, so 0 steers the search away from what failed.
            study.tell(trial, max(known[point], 0.0))


def drawn(
    start: Choice, space: Space, seed: int, count: int, allowed: Callable[[Choice], bool]
) -> list[Choice]:
    """`start`, then other random choices, up to this many in all."""
    rng, seen, choices = random.Random(seed), [start], [start]
    while len(choices) < count and len(seen) < most_trials("halving", space):
        choice = start | {key: rng.choice(values) for key, values in space.items()}
        if choice not in seen:
            seen.append(choice)
            if allowed(choice):
                choices.append(choice)
    return choices


def halving(choices: list[Choice], rungs: Sequence[int]) -> Steps:
    """Synchronous successive halving. The first choice, the defaults, always finishes."""
    stopped: list[Choice] = []
    if len(choices) <= 2:
        rungs = ()
    for epochs in rungs:
        scores = yield Round(choices, epochs, stopped)
        ranked = sorted(range(len(choices)), key=lambda place: -scores[place])
        kept = {0, *ranked[: max(1, len(choices) // KEPT_SHARE)]}
        stopped = [choice for place, choice in enumerate(choices) if place not in kept]
        choices = [choice for place, choice in enumerate(choices) if place in kept]
    yield Round(choices, None, stopped)


def is_numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)
