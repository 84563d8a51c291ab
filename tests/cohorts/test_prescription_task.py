from itertools import product

import numpy as np
import pytest

from tests.cohorts.making import DRUG_HEADER, NOTE_HEADER, drug_examples, request_for, table
from visitbench.core import limits
from visitbench.core.errors import InputError
from visitbench_cohorts.scoring import read_patients


def random_rows(seed=0, lasting=1):
    """A visit's drugs are given over `lasting` days, so with several days visits overlap."""
    rng = np.random.default_rng(seed)
    return [
        (f"p{patient}", int(visit), int(time + rng.integers(lasting)), f"d{drug:02}")
        for patient in range(40)
        for visit, time in zip(
            rng.permutation(120)[: rng.integers(1, 9)], rng.integers(6, size=9), strict=False
        )
        for drug in rng.integers(25, size=rng.integers(1, 5))
    ]


def plain_examples(rows, published, repeats, max_history, min_visits, targets):
    """The rules of docs/data.md, one patient at a time."""
    found = []
    for patient in sorted({row[0] for row in rows}):
        events = [
            (visit, 0 if published else time, drug) for who, visit, time, drug in rows if who == patient
        ]
        starts = sorted(
            (min(t for v, t, _ in events if v == visit), visit) for visit in {e[0] for e in events}
        )
        visits = []
        for place, (start, visit) in enumerate(starts):
            earlier = {other for _, other in starts[:place]}
            had = {drug for v, time, drug in events if v in earlier and time <= start}
            if kept := [
                (time, drug) for v, time, drug in events if v == visit and (repeats or drug not in had)
            ]:
                visits.append((str(visit), start, kept, had))
        for at, (visit, start, kept, had) in enumerate(visits):
            shown = [sorted({drug for time, drug in other[2] if time <= start}) for other in visits[:at]]
            inputs = [drugs for drugs in shown if drugs][-max_history:]
            if inputs and len(visits) >= min_visits and (targets == "all" or at == len(visits) - 1):
                found.append((patient, visit, inputs, had, sorted({drug for _, drug in kept})))
    labels = {drug for example in found for drug in example[-1]}
    return [(*start, sorted(seen & labels), truth) for *start, seen, truth in found]


SETTINGS = [
    {"repeats": repeats, **window}
    for repeats, window in product(
        (False, True),
        (
            {"max_history": 4, "min_visits": 2, "targets": "all"},
            {"max_history": 2, "min_visits": 3, "targets": "latest"},
        ),
    )
]


@pytest.mark.parametrize("protocol", ["clean", "published"])
@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("lasting", [1, 5])
def test_examples_match_a_plain_version(build, data, monkeypatch, protocol, settings, lasting):
    monkeypatch.setattr("visitbench.core.events.ROWS_AT_ONCE", 23)
    monkeypatch.setattr("visitbench_cohorts.tables.table._PACKED_ROWS", 30)
    monkeypatch.setattr("visitbench_cohorts.tables.delimited._BLOCK", 500)
    rows = random_rows(lasting=lasting)
    built = build(table(data / "drugs.csv", DRUG_HEADER, rows), protocol=protocol, **settings)
    assert drug_examples(built.cohort) == plain_examples(rows, protocol == "published", **settings)


@pytest.mark.parametrize("settings", SETTINGS)
def test_scoring_repeats_the_training_inputs_and_adds_each_next_visit(build, data, settings):
    path = table(data / "drugs.csv", DRUG_HEADER, random_rows())
    trained = build(path, **settings).cohort
    new = read_patients(request_for("prescriptions", path, **settings), trained.schema)
    examples = drug_examples(new.cohort)
    assert [e for e in examples if e[1] != "next"] == drug_examples(trained)
    assert new.known.tolist() == [e[1] != "next" for e in examples]
    assert [e[0] for e in examples if e[1] == "next"] == sorted(f"p{number}" for number in range(40))


def test_scoring_counts_unknown_drugs_and_skips_visits_with_nothing_else(build, data):
    schema = build(table(data / "old.csv", DRUG_HEADER, [(1, 1, 1, "a"), (1, 2, 2, "b")])).cohort.schema
    rows = [(7, 1, 1, "B"), (7, 1, 1, "novel"), (7, 2, 2, "other"), (8, 1, 1, "a"), (9, 1, 1, "novel")]
    new = read_patients(request_for("prescriptions", table(data / "new.csv", DRUG_HEADER, rows)), schema)
    assert new.unknown["drugs"] == 2
    assert drug_examples(new.cohort) == [
        ("7", "2", [["b"]], ["b"], []),
        ("7", "next", [["b"]], ["b"], []),
        ("8", "next", [["a"]], [], []),
    ]
    with pytest.raises(InputError, match="None of the drugs"):
        read_patients(request_for("prescriptions", table(data / "x.csv", DRUG_HEADER, rows[-1:])), schema)


def test_scoring_notes_needs_no_labels_and_keeps_single_visits(build, data):
    old = table(data / "old.csv", NOTE_HEADER, [(1, 1, 1, "one", "x"), (1, 2, 2, "two", "")])
    schema = build(old, task="notes").cohort.schema
    new = table(
        data / "new.csv", "patient_id visit_id time text", [(5, 2, 9, "b"), (5, 3, 1, "a"), (6, 1, 1, "c")]
    )
    examples = read_patients(request_for("notes", new), schema).cohort.examples
    assert [[examples.notes[visit] for visit in examples.history[row]] for row in range(3)] == [
        ["a"],
        ["a", "b"],
        ["c"],
    ]
    assert not len(examples.targets.values) and examples.schema == schema


def test_an_empty_cohort_names_the_step_that_emptied_it(build, data):
    with pytest.raises(InputError, match=r"empty.*at least 2 visits"):
        build(table(data / "drugs.csv", DRUG_HEADER, [(1, 1, 1, "a"), (1, 2, 2, "a"), (2, 3, 1, "b")]))


@pytest.mark.parametrize(
    ("limit", "row"),
    [
        (limits.VISITS, lambda number: (1, number, number, "a")),
        (limits.CODES, lambda number: (1, 1, 1, f"d{number}")),
        (limits.LABELS, lambda number: (1, 1, 1, f"d{number}")),
    ],
)
def test_sizes_over_a_limit_are_refused(build, data, limit, row):
    rows = [(1, -1, -1, "d0"), *map(row, range(limit.most + 1))]
    with pytest.raises(InputError, match=f"{limit.what}; the limit is {limit.most:,}"):
        build(table(data / "drugs.csv", DRUG_HEADER, rows), repeats=True)
