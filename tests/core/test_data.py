from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visitbench.contract import planted
from visitbench.core.cohort import Cohort
from visitbench.core.files import new_file, new_folder
from visitbench.core.ragged import Ragged


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(0, 9)), min_size=1), st.data())
def test_ragged_rows_are_taken_as_from_a_list(lists, data):
    rows = data.draw(st.lists(st.integers(0, len(lists) - 1)))
    taken = Ragged.from_lists(lists).take(np.array(rows, int))
    assert [taken[row].tolist() for row in range(len(taken))] == [lists[row] for row in rows]


def test_taken_examples_carry_only_their_own_visits():
    examples = planted.notes(10).examples
    taken = examples.take(np.array([1]))
    assert list(taken.notes) == [examples.notes[0], examples.notes[1]]


@pytest.mark.parametrize("make", [planted.notes, planted.prescriptions])
def test_a_cohort_comes_back_from_disk_with_its_digest(make, tmp_path):
    cohort = make(20)
    cohort.save(tmp_path / "cohort")
    loaded = Cohort.load(tmp_path / "cohort")
    assert np.array_equal(loaded.examples.truth(), cohort.examples.truth())
    assert loaded.digest == cohort.digest != make(20, seed=1).digest
    assert replace(cohort, patient_ids=cohort.patient_ids[::-1]).digest != cohort.digest


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), new_file(tmp_path / "file") as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_of_two_racing_writers_the_first_to_finish_stays(tmp_path):
    with new_folder(tmp_path / "trial") as slow, new_folder(tmp_path / "trial") as quick:
        (slow / "by").write_text("slow")
        (quick / "by").write_text("quick")
    assert [(path / "by").read_text() for path in tmp_path.iterdir()] == ["quick"]
