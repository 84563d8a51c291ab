"""TIFU-KNN (Hu et al., "Modeling Personalized Item Frequency Information for Next-basket Recommendation",
SIGIR 2020): a patient's own time-decayed frequencies, mixed with those of the most similar patients.

Departures: neighbours are found by cosine over all code streams, and lend what they were given next rather
than their own past, so that the model also serves labels that are new or are not inputs.
"""

from typing import Any

import numpy as np
from pydantic import Field
from scipy import sparse

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.model import Config, Space, without
from visitbench.core.names import CODES, DRUGS
from visitbench.core.ragged import row_blocks
from visitbench.core.schema import Schema
from visitbench.training.features import multi_hot, summed_visits
from visitbench_baselines.cpu_model import CpuModel


class KnnConfig(Config, frozen=True):
    reach: float = Field(3.0, gt=0)
    """The number of neighbours, over the square root of the number of training examples."""
    own_share: float = Field(0.7, ge=0, le=1)
    """α: the weight of the patient's own frequencies, where drugs may repeat."""
    groups: int = Field(7, ge=1)
    """A history is cut into at most this many runs of visits."""
    group_decay: float = Field(0.7, gt=0, le=1)
    visit_decay: float = Field(0.9, gt=0, le=1)


def _uses_own(schema: Schema) -> bool:
    return schema.repeats and schema.has("drug_labels")


class Knn(CpuModel):
    config: KnnConfig
    objectives = ("sets",)
    reads = CODES
    cost = 1.5
    space = {
        "reach": (1.0, 3.0, 6.0, 12.0),
        "own_share": (0.3, 0.5, 0.7, 0.9),
        "group_decay": (0.3, 0.5, 0.7, 1.0),
    }

    def frequencies(self, examples: Examples, stream: str) -> sparse.csr_array:
        """(examples, codes): the mean of the visits, with less weight for older runs and within each."""
        config, visits = self.config, examples.visits_with(stream)
        run, place = np.divmod(visits.remaining, np.ceil(visits.lengths / config.groups)[visits.owners])
        weights = config.group_decay**run * config.visit_decay**place
        weights /= np.bincount(visits.owners, weights)[visits.owners]
        return summed_visits(examples, stream, visits, weights)

    def directions(self, examples: Examples) -> sparse.csr_array:
        vectors = sparse.hstack(
            [self.frequencies(examples, stream) for stream in examples.codes], format="csr"
        )
        return (
            sparse.diags_array(np.maximum(vectors.power(2).sum(axis=1), 1e-12) ** -0.5)
            @ vectors.sorted_indices()
        )

    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        self.known = self.directions(train).T.tocsr()
        self.targets = multi_hot(train.known_targets, len(self.schema.labels))

    def predict(self, examples: Examples) -> np.ndarray:
        directions, count, parts = self.directions(examples), self.known.shape[1], []
        wanted = min(count, max(1, round(self.config.reach * count**0.5)))
        for rows in row_blocks(len(examples), count):
            likeness = (directions[rows] @ self.known).toarray()
            # All who tie for the last place count, so that the order of the training patients does not.
            near = likeness >= np.partition(likeness, -wanted, axis=1)[:, [-wanted]]
            parts.append((sparse.csr_array(near) @ self.targets).toarray() / near.sum(axis=1, keepdims=True))
        scores = np.concatenate(parts)
        if _uses_own(self.schema):
            own = self.frequencies(examples, DRUGS)[:, self.schema.drug_of_label].toarray()
            scores += self.config.own_share * (own - scores)
        return scores.clip(0, 1)

    @classmethod
    def searched(cls, config: Any, schema: Schema) -> Space:
        return without(cls.space, [] if _uses_own(schema) else ["own_share"])

    @classmethod
    def stored_bytes(cls, config: Any, cohort: Examples) -> int:
        """It keeps the training examples' codes and targets, less the codes that a history repeats."""
        codes = sum(codes.lengths[cohort.history.values].sum() for codes in cohort.codes.values())
        return int(8 * (codes + len(cohort.known_targets.values)))
