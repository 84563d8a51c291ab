from dataclasses import replace

import numpy as np
import pytest

from visitbench.contract import planted
from visitbench.core.errors import InputError
from visitbench.evaluation.splitters import RandomSplits


def make_split(cohort, seed, repeat, protocol="clean"):
    return RandomSplits(seed=seed, choose_on_test=protocol == "published").draw(cohort, repeat)


def patients(cohort, rows):
    return set(cohort.patient_ids.take(cohort.examples.patients[rows]).to_pylist())


def test_no_patient_is_in_two_parts():
    cohort = planted.prescriptions(100)
    split = make_split(cohort, 0, 0)
    train, valid, test = (patients(cohort, rows) for rows in (split.train, split.valid, split.test))
    assert (len(train), len(valid), len(test), len(train | valid | test)) == (72, 8, 20, 100)


def test_a_split_depends_only_on_the_ids_the_seed_and_the_repeat():
    cohort, notes = planted.prescriptions(100), planted.notes(100)
    reordered = replace(cohort, patient_ids=cohort.patient_ids[::-1])
    tested = [patients(c, make_split(c, 0, 0).test) for c in (cohort, notes, reordered)]
    assert tested[0] == tested[1] == tested[2]
    assert all(patients(cohort, make_split(cohort, *other).test) != tested[0] for other in [(1, 0), (0, 1)])


def test_the_published_protocol_validates_on_the_same_test_patients():
    cohort = planted.prescriptions(100)
    published = make_split(cohort, 0, 0, "published")
    assert np.array_equal(published.valid, make_split(cohort, 0, 0).test)
    assert len(patients(cohort, published.train)) == 80


def test_five_patients_are_the_fewest():
    split = make_split(planted.prescriptions(5), 0, 0)
    assert min(len(split.train), len(split.valid), len(split.test)) > 0
    with pytest.raises(InputError, match="Too few patients"):
        make_split(planted.prescriptions(4), 0, 0)
