"""Files that a user brings about a cohort's patients: a split, and another model's scores."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from visitbench.core.errors import InputError
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.sources.own.labels import as_written
from visitbench_cohorts.tables.categories import folded, recode, spread, values_of
from visitbench_cohorts.tables.codes import identifiers
from visitbench_cohorts.tables.table import SourceTable, open_table

_ROLES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "tuning"], "valid"),
    **dict.fromkeys(["test", "testing", "held_out"], "test"),
}


def _read(table: SourceTable, *names: str) -> pd.DataFrame:
    rows = table.read(*names)
    if rows.empty:
        raise InputError(f"{table.path.name} has no rows.")
    for name in names:
        table.refuse(rows[name].isna(), "this cell is empty.")
        if name.endswith("_id"):
            rows[name] = identifiers(table, rows[name])
    return rows


@plain_file_errors()
def read_roles(path: Path) -> dict[str, str]:
    """Each patient's role by their ID. MIMIC's and MEDS's name for the ID serves too."""
    table = open_table(path, ("patient_id", "subject_id", "split"))
    name = (*table.present("patient_id", "subject_id"), "patient_id")[0]
    rows = _read(table, name, "split")
    rows["split"] = recode(rows.split, lambda values: folded(values).map(_ROLES).astype("str"))
    table.refuse(rows.split.isna(), "this is not train, valid or test.")
    rows = rows.drop_duplicates()
    table.refuse(rows[name].duplicated(), "an earlier row puts this patient on another side.")
    return dict(zip(rows[name], rows.split, strict=True))


def _numbers(column: pd.Series) -> pd.Series:
    return spread(
        column,
        pd.to_numeric(values_of(column).str.replace(",", "."), errors="coerce").astype(float),
        float("nan"),
    )


@plain_file_errors()
def read_scores(path: Path, labels: Sequence[str]) -> pd.DataFrame:
    """`patient_id`, `visit_id` and `score`, and `split` and `cohort` if the file has them.

    `column` is the place of a row's label among these, in any spelling that a source may have; or else −1.
    """
    names = "patient_id", "visit_id", "label", "score"
    table = open_table(path, (*names, "split", "cohort"))
    rows = _read(table, *names, *table.present("split", "cohort"))
    known = {label: place for place, label in enumerate(folded(pd.Series(labels, dtype="str")))}
    places = folded(as_written(values_of(rows.label))).map(known).fillna(-1).astype(int)
    rows["column"] = spread(rows.label, places, -1)
    rows["score"] = _numbers(rows.score)
    table.refuse(~rows.score.between(0, 1), "this is not a probability from 0 to 1.")
    if "split" in rows:
        rows["split"] = _numbers(rows.split)
        table.refuse(
            rows.split % 1 != 0, "this is not the number of a split, as `bench export --examples` gives it."
        )
    return rows
