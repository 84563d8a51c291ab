import numpy as np
import pytest

from tests.cohorts.making import table
from visitbench.core.errors import TaskUnavailableError


@pytest.fixture
def demo(build, shared_data):
    return lambda name, **settings: build(shared_data / name, reference=shared_data / "reference", **settings)


def test_mimic3_demo_has_its_known_sizes_and_mapping_counts(demo):
    built = demo("mimic3-demo", drug_mapping="ndc", drug_classes="all")
    assert built.sizes == (13, 21, 80, 161)
    assert built.summary.statistics["Rows mapped by NDC"] == 7379
    assert (built.dropped("mapped to"), built.dropped("with a drug code")) == (1541, 1478)
    assert (round(built.summary.coverage, 2), round(demo("mimic3-demo").summary.coverage, 2)) == (0.83, 0.96)


def test_mimic4_demo_has_its_known_sizes_and_is_not_the_full_release(demo):
    built = demo("mimic4-demo", drug_mapping="ndc", drug_classes="all")
    assert built.sizes == (44, 124, 133, 1015)
    assert built.summary.caveats == ("This is not the full release of MIMIC-IV.",)
    assert not built.summary.full_release and not built.summary.simulated


@pytest.mark.parametrize(("name", "source"), [("mimic4-demo-omop", "OMOP"), ("mimic4-demo-meds", "MEDS")])
def test_conversions_of_the_mimic4_demo_give_nearly_its_cohort(demo, name, source):
    summary = demo(name, drug_classes="all").summary
    assert (summary.source, summary.patients) == (source, 44)
    assert (summary.examples, summary.positives) == pytest.approx((124, 1034), rel=0.09)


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


def test_the_published_protocol_keeps_the_papers_cohorts(demo):
    assert demo("mimic4-demo", drug_mapping="ndc", protocol="published").sizes == (44, 122, 128, 1010)
    assert demo("meps/prescriptions.csv.gz", protocol="published").sizes == (16_648, 20_916, 156, 85_066)


@pytest.mark.parametrize(("name", "most"), [("mimic4-demo", 1.3), ("meps/prescriptions.csv.gz", 1.25)])
def test_a_row_has_little_more_than_one_class(demo, name, most):
    assert demo(name).summary.statistics["Classes for a mapped row"] <= most


GIVEN = [
    ("Heparin", "SC", "B01A"),
    ("heparin injection", "", "B01A"),
    ("Vancomycin", "IV", "J01X"),
    ("Vancomycin", "PO", "A07A"),
    ("Ciprofloxacin HCl", "PO/NG", "J01M"),
    ("ciprofloxacin ophthalmic ointment", "", "S01A"),
    ("PredniSONE", "", "H02A"),
    ("FLUTICASONE NASAL", "", "R01A"),
    ("Fluticasone", "IH", "R03B"),
    ("Potassium Chloride", "by mouth", "A12B"),
    ("Potassium Chloride", "I.V.", "B05X"),
    ("ACETAMINOPHEN-OXYCODONE", "", "N02A N02B"),
    ("Ibuprofen", "oral", "M01A"),
    ("ibuprofen", "TP", "M02A"),
    ("adenosine", "IV", "C01E"),
    ("latanoprost", "", "S01E"),
    ("ciprofloxacin and latanoprost", "", "J01M S01E"),
    ("acetaminophen non-aspirin", "", "N02B"),
]


def test_a_drug_keeps_the_classes_that_fit_its_route(build, shared_data, data):
    rows = [(f"{n:02}", 2, 2, name, "999", route) for n, (name, route, _) in enumerate(GIVEN)]
    rows += [(f"{n:02}", 1, 1, "metformin", "999", "") for n in range(len(GIVEN))]
    path = table(data / "drugs.csv", "patient_id visit_id time drug ndc route", rows)
    built = build(path, reference=shared_data / "reference")
    assert [" ".join(classes) for classes in built.targets] == [classes for *_, classes in GIVEN]
    assert build(path, reference=shared_data / "reference", drug_classes="all").targets[0] == [
        "B01A",
        "C05B",
        "S01X",
    ]


@pytest.mark.parametrize(
    ("name", "settings", "sizes"),
    [
        (
            "mimic4-demo",
            {"task": "medications", "drug_mapping": "ndc", "drug_classes": "all"},
            (46, 196, 139, 6123),
        ),
        ("mimic4-demo", {"task": "readmission"}, (95, 260, 1, 53)),
        ("mimic4-demo-meds", {"task": "readmission"}, (95, 260, 1, 53)),
        ("mimic4-demo", {"task": "outcome"}, (48, 175, 1, 10)),
        ("mimic4-demo-meds", {"task": "outcome"}, (48, 175, 1, 10)),
        ("mimic4-demo-meds", {"task": "diagnoses"}, (47, 158, 173, 812)),
        ("meps", {"task": "outcome", "outcome": "hospitalised", "inputs": "age"}, (44_997, 67_123, 1, 4618)),
    ],
)
def test_the_tasks_on_the_whole_record_have_their_known_sizes(demo, name, settings, sizes):
    assert demo(name, **settings).sizes == sizes
