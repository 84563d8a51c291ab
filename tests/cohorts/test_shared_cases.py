"""The sample faults that come with the open test data, and their right results."""

import pytest

from visitbench.core.errors import InputError


@pytest.fixture
def case(build, shared_data):
    if not (cases := shared_data.parent / "cases").is_dir():
        pytest.skip(f"there is no {cases}")
    return lambda name, **settings: build(cases / name, reference=shared_data / "reference", **settings)


@pytest.mark.parametrize(
    ("name", "settings", "sizes"),
    [
        ("overlapping-visits", {}, (2, 2, 2, 2)),
        ("grouped-digits", {}, (8, 8, 1, 8)),
        ("column-typo", {"columns": {"rxcui": "RXNORM"}}, (1, 1, 1, 1)),
        ("tied-times", {}, (2, 2, 1, 2)),
        ("default-visit-date", {}, (2, 2, 3, 3)),
        ("combination-name", {}, (2, 2, 4, 4)),
        ("r-round-ids", {}, (2, 2, 3, 3)),
        ("omop-sharded", {}, (2, 2, 3, 3)),
        ("meds-trailing-ndc", {}, (2, 2, 3, 3)),
        ("meds-rxnorm-extension", {"drug_mapping": "none"}, (2, 2, 3, 3)),
    ],
)
def test_it_has_its_known_sizes(case, name, settings, sizes):
    assert case(name, **settings).sizes == sizes


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("column-typo", {"columns": {"rxcui": "RXNORM_CODE"}}, "RXNORM_CODE"),
        ("meds-rxnorm-extension", {}, "3 of 5 rows unmapped"),
        ("zipped/omop.zip", {}, "Unpack"),
        ("backslash-quotes", {"task": "notes"}, "backslash"),
    ],
)
def test_it_is_refused_with_its_cause(case, name, settings, message):
    with pytest.raises(InputError, match=message):
        case(name, **settings)


def test_notes_are_the_text_that_their_authors_wrote(case):
    assert "no evidence of\n\npneumonia" in case("split-lines", task="notes").texts[0]
    assert case("html-notes", task="notes").texts[0].startswith("No fever.")


def test_a_diagnosis_newer_than_the_ccs_table_takes_its_parents_group(case):
    targets = case("icd10-after-2019", task="notes", labels="phenotypes").targets
    found = [label.lower() for labels in targets for label in labels]
    assert all(len(labels) == 3 for labels in targets)
    assert all(any(word in label for label in found) for word in ("dysrhythmias", "kidney", "pneumonia"))
