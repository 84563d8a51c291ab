"""Greedy ensemble selection with replacement (Caruana et al., ICML 2004)."""

from collections.abc import Callable, Sequence

import numpy as np

ROUNDS = 12


def greedy_weights(members: Sequence[np.ndarray], judge: Callable[[np.ndarray], float]) -> np.ndarray:
    """Each round adds the member that gives the best mean. The best round's shares are the weights."""
    counts, total = np.zeros(len(members)), np.zeros_like(members[0])
    best, best_score = counts, -np.inf
    for size in range(1, ROUNDS + 1):
        scores = [judge((total + member) / size) for member in members]
        chosen = int(np.argmax(scores))
        counts[chosen] += 1
        total += members[chosen]
        if scores[chosen] > best_score + 1e-9:
            best, best_score = counts / size, scores[chosen]
    return best


def blend(members: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    total = np.zeros_like(members[0])
    for member, weight in zip(members, weights, strict=True):
        total += np.float32(weight) * member
    return total.clip(max=1)
