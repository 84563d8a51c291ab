import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.baselines.prescriptions.support import COHORT, class_of, histories
from tests.examples import drug_examples, drug_schema
from visitbench.core.context import Context
from visitbench.core.ragged import Ragged

# Label 0 is drug B and label 1 is drug C. One patient has {A}, then {B}; another has {A, C}.
WORKED = drug_examples(
    drug_schema(labels=("B", "C"), drugs=("A", "B", "C")),
    np.array([0, 0, 1]),
    *map(Ragged.from_lists, ([[0], [0, 1], [2]], [[0], [1], [0, 2]], [[], [0], [1]], [[0], [1], [0]])),
)


def scores(model_id, examples, **settings):
    model_class = class_of(model_id)
    model = model_class(model_class.config_class()(**settings), examples.schema)
    model.fit(examples, examples, Context(0, Path()))
    return model.predict(examples.without_targets())


@pytest.mark.parametrize(("repeats", "thirds"), [(False, [[2, 1], [0, 1], [2, 0]]), (True, [[2, 1]] * 3)])
def test_popularity_leaves_out_seen_drugs_only_where_targets_are_new(repeats, thirds):
    examples = replace(WORKED, schema=WORKED.schema.model_copy(update={"repeats": repeats}))
    np.testing.assert_allclose(3 * scores("popularity", examples), thirds, rtol=1e-6)


def test_copy_last_gives_the_latest_visits_labels():
    assert scores("copy-last", WORKED).tolist() == [[0, 0], [1, 0], [0, 1]]


def test_logistic_matches_scikit_learn():
    examples = COHORT.examples
    inputs = np.array([np.append(visits[-1], visits.amax(dim=0)) for visits in histories(examples)], float)
    ours = scores("logistic", examples, penalty=2.0, own_penalty=0.5)
    for label in (0, 20, 35):
        # Doubling a feature quarters the penalty on its effect.
        scale, drug = np.ones(inputs.shape[1]), examples.schema.drug_of_label[label]
        scale[[drug, drug + len(examples.schema.drugs)]] = 2
        theirs = LogisticRegression(C=0.5, tol=1e-8).fit(inputs * scale, examples.truth()[:, label])
        np.testing.assert_allclose(ours[:, label], theirs.predict_proba(inputs * scale)[:, 1], atol=5e-3)


def test_logistic_gives_a_label_it_never_saw_a_small_probability():
    examples = replace(COHORT.examples, targets=Ragged.from_lists([[0]] * len(COHORT.examples)))
    unseen = scores("logistic", examples)[:, 1:]
    assert 0 < unseen.min() <= unseen.max() < 1e-3


def test_controls_do_not_import_torch():
    code = "import sys, visitbench_baselines.prescriptions.logistic; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_logistic_fits_a_large_cohort_in_which_everyone_has_one_drug():
    """In float32, SciPy's mean of 100,000 ones is above one, and their variance then below nought."""
    patients = np.arange(100_000)
    histories, visits, targets = [[0]] * len(patients), [[0]], [[patient % 2] for patient in patients]
    lists = map(Ragged.from_lists, (histories, visits, [[]] * len(patients), targets))
    examples = drug_examples(WORKED.schema, patients, *lists)
    np.testing.assert_allclose(scores("logistic", examples), 0.5, atol=1e-3)
