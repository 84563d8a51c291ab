"""What a model can show about one example."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TemporalPaths:
    """ARCI's Figure 7."""

    visits: list[list[str]]
    """The drugs of each input visit, oldest first."""
    attention: list[np.ndarray]
    """For each visit after the first: (intents, its drugs, the previous visit's drugs); rows sum to 1."""
    visit_weights: np.ndarray
    """(visits,), summing to 1."""


@dataclass(frozen=True)
class WordWeights:
    """DSLAM's Figure 6."""

    words: list[list[str]]
    """The whole words that the model read in each visit's note, oldest first."""
    weights: list[np.ndarray]
    """The attention that each of those words got."""


@dataclass(frozen=True)
class Contributions:
    """RETAIN's account of one label: the logit is `base` plus all of the contributions."""

    label: str
    base: float
    visits: list[dict[str, float]]
    """For each input visit, oldest first, what each of its codes adds to the logit."""
    visit_weights: np.ndarray


Explanation = TemporalPaths | WordWeights | Contributions
