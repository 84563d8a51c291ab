from dataclasses import replace

import numpy as np
import pytest

from tests.report.stores import Experiment, build_run
from visitbench.contract import planted
from visitbench.core.ragged import Ragged
from visitbench.evaluation.choosing import prauc
from visitbench.evaluation.ensembles import blend, greedy_weights
from visitbench.results.entries import ensemble_of, entries_of


def test_complementary_members_are_mixed_and_a_useless_one_is_left_out():
    rng = np.random.default_rng(0)
    truth = rng.random((2000, 20)) < 0.2
    members = [
        ((signal * truth + 3 * rng.random(truth.shape)) / 4).astype(np.float32) for signal in (1, 1, 0)
    ]
    weights = greedy_weights(members, lambda scores: prauc(truth, scores))
    assert weights == pytest.approx([0.5, 0.5, 0], abs=0.1)


def test_on_noise_an_ensemble_gains_nothing():
    rng = np.random.default_rng(0)
    truth, members = rng.random((2, 2000, 20)) < 0.2, rng.random((2, 8, 2000, 20), np.float32)
    weights = greedy_weights(members[0], lambda scores: prauc(truth[0], scores))
    assert prauc(truth[1], blend(members[1], weights)) == pytest.approx(
        prauc(truth[1], members[1, 0]), abs=0.015
    )


def test_test_labels_and_test_scores_change_no_weight(tmp_path):
    cohort = planted.prescriptions(150)
    results = build_run(tmp_path, {"c": Experiment(cohort, ["retain", "arci", "logistic"], splits=1)})
    members = {name: entries[0] for name, entries in entries_of(results, results.run.cohorts[0]).items()}
    truth = cohort.examples.truth()
    truth[members["arci"].split.test] ^= True
    changed = replace(cohort, examples=replace(cohort.examples, targets=Ragged.from_multi_hot(truth)))
    changed.save(results.store.cohorts / changed.digest)

    def blind(entry):
        def validation_only(side):
            assert side == "valid"
            return entry.predictions(side)

        return replace(
            entry, key=f"changed {entry.key}", cohort_digest=changed.digest, predictions=validation_only
        )

    weights = ensemble_of(members).weights
    assert len(weights) > 1
    assert ensemble_of({name: blind(entry) for name, entry in members.items()}).weights == weights
