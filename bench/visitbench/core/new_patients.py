"""Patients for a trained model to score."""

from dataclasses import dataclass

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.summary import Step


@dataclass(frozen=True)
class NewPatients:
    cohort: Cohort
    """In the model's vocabularies."""
    known: np.ndarray
    """Whether each example's target is known."""
    steps: tuple[Step, ...]
    unknown: dict[str, int]
    """By stream: how many different codes were left out, as new to the model or without a class."""
    caveats: tuple[str, ...]
