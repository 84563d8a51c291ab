"""Which drug classes each visit has.

A patient follows several treatment threads at once. Each moves on by one stage a visit, and a stage's drugs
usually last into the next. Ward drugs are given to anybody, and a few drugs are given at random.
"""

import numpy as np

from visitbench_cohorts.simulator.formulary import (
    CLASSES,
    PER_STAGE,
    STAGES,
    THREAD_CLASSES,
    THREADS,
    WARD_CLASSES,
)

_FOLLOWED = np.linspace(0.42, 0.12, THREADS)
_WARD = np.linspace(0.99, 0.14, WARD_CLASSES)
_GIVEN, _CARRIED_ON, _RENEWED, _AT_RANDOM = 0.9, 0.85, 0.1, 0.004
_THREAD_REDRAWN = 0.06


def prescribe(rng: np.random.Generator, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For patients with these numbers of visits: (all visits, classes) and (all visits, threads, stages).

    Both are boolean. The second says at which stage each followed thread is.
    """
    starts, shape = np.cumsum(visits) - visits, (len(visits), THREADS)
    following, stage = rng.random(shape) < _FOLLOWED, rng.integers(STAGES, size=shape)
    given = np.zeros((visits.sum(), CLASSES), bool)
    reached = np.zeros((visits.sum(), THREADS, STAGES), bool)
    for step in range(visits.max()):
        present = np.flatnonzero(visits > step)
        rows = starts[present] + step
        behind = (stage[present, :, None] + step - np.arange(STAGES)) % STAGES
        due = following[present, :, None] * np.select([behind == 0, behind == 1], [_GIVEN, _CARRIED_ON])
        reached[rows] = following[present, :, None] & (behind == 0)
        chance = np.empty((len(present), CLASSES))
        chance[:, :THREAD_CLASSES] = due.repeat(PER_STAGE, axis=2).reshape(len(present), -1) + _AT_RANDOM
        chance[:, THREAD_CLASSES:] = _WARD
        if step:
            chance += _RENEWED * given[rows - 1]
        given[rows] = rng.random(chance.shape) < chance
        redrawn = rng.random(shape) < _THREAD_REDRAWN
        following = np.where(redrawn, rng.random(shape) < _FOLLOWED, following)
    return given, reached
