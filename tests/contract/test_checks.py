"""Each check must catch the fault that it is for."""

import numpy as np
import pytest

from visitbench.contract.checks import check_model
from visitbench.core.model import Model


class Sound(Model):
    def last(self, examples):
        return examples.drugs.take(examples.history.last).multi_hot(len(self.schema.drugs), float)

    def fit(self, train, valid, context):
        self.weights = np.linalg.lstsq(self.last(train), train.truth())[0]

    def predict(self, examples):
        return np.clip(self.last(examples) @ self.weights, 0, 1)


class Logits(Sound):
    def predict(self, examples):
        return super().predict(examples) - 1


class Unseeded(Sound):
    def fit(self, train, valid, context):
        super().fit(train, valid, context)
        self.weights += np.random.default_rng().random(self.weights.shape) / 100


class BatchNormalised(Sound):
    def predict(self, examples):
        return super().predict(examples) * (1 - 0.5 / len(examples))


class ReadsTargets(Sound):
    def predict(self, examples):
        return super().predict(examples) if examples.targets is None else examples.truth() / 2


class ReadsAhead(Sound):
    def predict(self, examples):
        following = np.minimum(examples.history.last + 1, len(examples.drugs) - 1)
        ahead = examples.drugs.take(following).multi_hot(len(self.schema.drugs))
        return (super().predict(examples) + ahead[:, self.schema.drug_of_label]) / 2


class Forgetful(Sound):
    def load(self, folder, context):
        super().load(folder, context)
        self.weights *= 0.5


class Ignorant(Sound):
    def fit(self, train, valid, context):
        self.weights = np.zeros((len(self.schema.drugs), len(self.schema.labels)))


@pytest.mark.parametrize(
    ("model", "failed"),
    [
        (Sound, []),
        (Logits, ["gives probabilities of the right shape"]),
        (Unseeded, ["repeats from a seed"]),
        (BatchNormalised, ["ignores batch mates and padding"]),
        (ReadsTargets, ["is blind to targets and later visits"]),
        (ReadsAhead, ["ignores batch mates and padding", "is blind to targets and later visits"]),
        (Forgetful, ["saves and loads"]),
        (Ignorant, ["learns a planted signal"]),
    ],
)
def test_a_fault_fails_its_own_check(model, failed):
    assert [verdict.check for verdict in check_model(model) if verdict.problem] == failed
