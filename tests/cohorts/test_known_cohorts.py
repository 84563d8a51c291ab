import numpy as np
import pytest

from visitbench.core.errors import TaskUnavailableError


@pytest.fixture
def demo(build, shared_data):
    return lambda name, **settings: build(shared_data / name, reference=shared_data / "reference", **settings)


def test_mimic3_demo_has_its_known_sizes_and_mapping_counts(demo):
    built = demo("mimic3-demo", drug_mapping="ndc")
    assert built.sizes == (13, 21, 80, 161)
    assert built.summary.statistics["Rows mapped by NDC"] == 7379
    assert (built.dropped("mapped to"), built.dropped("with a drug code")) == (1541, 1478)
    assert (round(built.summary.coverage, 2), round(demo("mimic3-demo").summary.coverage, 2)) == (0.83, 0.95)


def test_mimic4_demo_has_its_known_sizes_and_is_not_the_full_release(demo):
    built = demo("mimic4-demo", drug_mapping="ndc")
    assert built.sizes == (44, 124, 133, 1015)
    assert built.summary.caveats == ("This is not the full release of MIMIC-IV.",)
    assert not built.summary.full_release and not built.summary.simulated


@pytest.mark.parametrize(("name", "source"), [("mimic4-demo-omop", "OMOP"), ("mimic4-demo-meds", "MEDS")])
def test_conversions_of_the_mimic4_demo_give_nearly_its_cohort(demo, name, source):
    summary = demo(name).summary
    assert (summary.source, summary.patients) == (source, 44)
    assert (summary.examples, summary.positives) == pytest.approx((124, 1034), rel=0.07)


def test_copying_the_last_visit_has_its_known_jaccard_on_diabetes130(demo):
    built = demo("diabetes130", repeats=True)
    examples, schema = built.cohort.examples, built.cohort.schema
    last = examples.drugs.take(examples.history.last).multi_hot(len(schema.drugs))
    shared = (last[:, schema.drug_of_label] & examples.truth()).sum(1)
    assert built.sizes[:2] == (12_582, 22_185)
    assert np.mean(shared / (last.sum(1) + examples.targets.lengths - shared)) == pytest.approx(
        0.7438, abs=5e-5
    )
    assert schema.interactions is None and schema.molecules is None


def test_real_notes_tables_are_read_whole(demo):
    assert demo("codiesp", task="notes", min_visits=1).sizes[:3] == (750, 750, 3)
    assert demo("synthea-notes", task="notes", min_visits=1).sizes[:2] == (95, 3423)


@pytest.mark.parametrize(
    "name", ["mimic3-demo", "mimic4-demo", "mimic4-demo-omop", "mimic4-demo-meds", "diabetes130"]
)
def test_data_without_notes_says_so(demo, name):
    with pytest.raises(TaskUnavailableError, match="No notes"):
        demo(name, task="notes")
