"""What else a visit shows: its threads' codes, an early return, and death.

A thread's stage is often coded as a diagnosis, which tells this visit's drugs and the next visit's diagnoses.
An acute condition brings a patient back within a month. A mixed one makes the next stay more often the last.
"""

import numpy as np
from scipy.special import expit

from visitbench_cohorts.reference.phenotypes import PHENOTYPES
from visitbench_cohorts.simulator.formulary import STAGES, THREADS

STAGE_CODES = [f"T{chr(65 + thread)}{stage}1" for thread in range(THREADS) for stage in range(STAGES)]
PROCEDURE_CODES = [f"P{thread:03}" for thread in range(THREADS)]
_CODED, _OPERATED = 0.8, 0.6
_RETURNS_WITH_ACUTE, _RETURNS_OTHERWISE = 0.8, 0.05
_DEATH_LOGIT, _FOR_EACH_MIXED = -3.0, 2.5


def _count(has: np.ndarray, kind: str) -> np.ndarray:
    return has[:, (PHENOTYPES.type == kind).to_numpy()].sum(axis=1)


def stage_diagnoses(rng: np.random.Generator, reached: np.ndarray) -> np.ndarray:
    """(visits, `STAGE_CODES`), boolean."""
    return (reached & (rng.random(reached.shape) < _CODED)).reshape(len(reached), -1)


def procedures(rng: np.random.Generator, reached: np.ndarray) -> np.ndarray:
    """(visits, `PROCEDURE_CODES`), boolean: a thread may start with an operation."""
    return reached[:, :, 0] & (rng.random(reached.shape[:2]) < _OPERATED)


def returns_early(rng: np.random.Generator, has: np.ndarray) -> np.ndarray:
    """(visits,): whether the next visit, if there is one, comes within a month."""
    return rng.random(len(has)) < np.where(_count(has, "acute"), _RETURNS_WITH_ACUTE, _RETURNS_OTHERWISE)


def deaths(rng: np.random.Generator, has: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """(visits,), 0 or 1. Only a patient's last visit can end in death."""
    last, died = np.cumsum(visits) - 1, np.zeros(len(has), int)
    died[last] = rng.random(len(last)) < expit(
        _DEATH_LOGIT + _FOR_EACH_MIXED * _count(has[last - 1], "mixed")
    )
    return died
