from dataclasses import replace

import numpy as np
import pytest
from torch import nn

from visitbench.contract import planted
from visitbench.core.context import Context
from visitbench.core.model import create
from visitbench.evaluation.choosing import prauc
from visitbench.training.drugs import DrugNetwork
from visitbench.training.network import NetworkConfig

EXAMPLES = planted.prescriptions(40).examples


class Small(DrugNetwork):
    dropout = 0.3

    def __init__(self, config, schema):
        super().__init__(config, schema)
        self.layers = nn.Sequential(
            nn.Dropout(self.dropout), nn.Linear(len(schema.drugs), len(schema.labels))
        )

    def forward(self, batch):
        return self.layers(batch.last(batch.visits))


class Plain(Small):
    dropout = 0.0


def trained(context, network=Small, **config):
    model = create(network, NetworkConfig(**{"epochs": 4, "batch_size": 16, **config}), EXAMPLES.schema, 0)
    model.fit(EXAMPLES, EXAMPLES, context)
    return model.predict(EXAMPLES)


def scripted(scores, seen):
    """A validation score that follows a script, and raises when the script ends."""
    remaining = iter(scores)

    def score(truth, probabilities):
        seen.append(probabilities)
        return next(remaining)

    return score


@pytest.mark.parametrize("curve", [[0.5, 0.8, 0.6], [0.6, 0.7, 0.7]])
def test_the_first_best_epoch_is_the_one_tested(curve, tmp_path):
    seen = []
    scores = trained(Context(0, tmp_path, scripted(curve, seen)), epochs=3)
    assert [np.array_equal(scores, epoch) for epoch in seen] == [False, True, False]


def test_training_stops_when_patience_runs_out(tmp_path):
    context = Context(0, tmp_path, scripted([0.5, 0.8, 0.6, 0.7, 0.9], []))
    trained(context, epochs=10, patience=2)
    assert [epoch.valid_score for epoch in context.curve] == [0.5, 0.8, 0.6, 0.7]


@pytest.mark.parametrize(("damaged", "epochs_run"), [(False, 2), (True, 4)])
def test_a_killed_trial_resumes_from_its_last_epoch_to_the_same_scores(damaged, epochs_run, tmp_path):
    checkpoint, curve, seen = tmp_path / "checkpoint.pt", [0.1, 0.2, 0.3, 0.4], []
    whole = trained(Context(0, tmp_path, scripted(curve, [])))
    context = Context(0, tmp_path, scripted(curve[:2], []), checkpoint=checkpoint, checkpoint_seconds=0)
    with pytest.raises(StopIteration):
        trained(context)
    if damaged:
        content = bytearray(checkpoint.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 400] = b"x" * 400
        checkpoint.write_bytes(content)
    assert np.array_equal(trained(replace(context, score=scripted(curve[-epochs_run:], seen))), whole)
    assert len(seen) == epochs_run


def test_a_batch_cut_into_parts_takes_the_same_step(tmp_path):
    whole, cut = (trained(Context(0, tmp_path, prauc, parts=parts), Plain) for parts in (1, 32))
    assert cut == pytest.approx(whole, abs=1e-5)


def test_by_default_a_cohort_of_one_step_trains_until_200_steps_bring_nothing(tmp_path):
    context = Context(0, tmp_path, scripted([*range(30), *[0] * 500], []))
    create(Small, NetworkConfig(batch_size=1000), EXAMPLES.schema, 0).fit(EXAMPLES, EXAMPLES, context)
    assert (len(context.curve), context.capped) == (230, False)


@pytest.mark.parametrize(("patience", "capped"), [(2, False), (3, True), (0, False)])
def test_a_trial_that_ends_at_its_cap_says_so(patience, capped, tmp_path):
    context = Context(0, tmp_path, scripted([0.5, 0.8, 0.6, 0.7], []))
    trained(context, epochs=4, patience=patience)
    assert (len(context.curve), context.capped) == (4, capped)


def test_a_checkpoint_that_is_slow_to_write_is_written_seldom(tmp_path, monkeypatch):
    clock, writes = [0.0], []

    def score(truth, probabilities):
        clock[0] += 20
        return clock[0]

    def write(*_):
        writes.append(1)
        clock[0] += 10

    monkeypatch.setattr("visitbench.training.loop.perf_counter", lambda: clock[0])
    monkeypatch.setattr("visitbench.training.loop.write_checkpoint", write)
    trained(Context(0, tmp_path, score, checkpoint=tmp_path / "checkpoint"), epochs=100)
    assert 0.02 < 10 * len(writes) / clock[0] < 0.05
