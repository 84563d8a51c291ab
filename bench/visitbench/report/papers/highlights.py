"""DSLAM's Figure 6: which words of a patient's notes stand out."""

from collections import Counter
from math import ceil
from typing import NamedTuple

import numpy as np

from visitbench.core.explanation import WordWeights

SHARE = 30
"""The percentage of each note's words that are highlighted."""


class Word(NamedTuple):
    text: str
    weight: float
    top: bool
    recurring: bool
    """Highlighted in another visit too."""


def highlight(explanation: WordWeights) -> list[list[Word]]:
    notes = list(zip(explanation.words, explanation.weights, strict=True))
    tops = [
        set(np.argsort(-weights, kind="stable")[: ceil(len(words) * SHARE / 100)]) for words, weights in notes
    ]
    visits = Counter(
        word
        for (words, _), top in zip(notes, tops, strict=True)
        for word in {words[place].casefold() for place in top}
        if any(map(str.isalnum, word))
    )
    return [
        [
            Word(word, float(weights[place]), place in top, place in top and visits[word.casefold()] > 1)
            for place, word in enumerate(words)
        ]
        for (words, weights), top in zip(notes, tops, strict=True)
    ]
