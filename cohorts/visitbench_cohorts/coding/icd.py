"""Diagnoses and procedures. An ICD code is named with its version, as `ICD9:4280`, so that none collide."""

import numpy as np
import pandas as pd

from visitbench_cohorts.coding.coded import Coded
from visitbench_cohorts.tables.categories import distinct, one_spelling

_NINTH = r"\d{3,5}|V\d{2,4}|E(?:0[0-3]|[89]\d)\d\d?"
_TENTH = r"[A-Z]\d[0-9A-Z]{1,5}"


def _entries(rows: pd.DataFrame) -> tuple[np.ndarray, pd.Series, pd.Series, pd.Series]:
    """Each row's entry; and each entry's text, its code as ICD would write it, and any stated version."""
    numbers, entries = distinct(rows[[name for name in ("code", "version") if name in rows]])
    bare = entries.code.str.upper().str.replace(r"[. ]", "", regex=True)
    stated = entries.reindex(columns=["version"]).version.astype("str").str.extract(r"(9|10)")[0]
    return numbers, one_spelling(entries.code, np.bincount(numbers)), bare, stated


def name_procedures(rows: pd.DataFrame) -> Coded:
    """Without a stated version, a code stands as written: the two versions' differ in length."""
    numbers, written, bare, stated = _entries(rows)
    return Coded.of(numbers, ("ICD" + stated + ":" + bare).fillna(written), len(written))


def name_diagnoses(rows: pd.DataFrame) -> Coded:
    """A code with no stated version has that of its form, or else of its visit's codes, or else of most."""
    numbers, written, bare, stated = _entries(rows)
    ninth, tenth = (bare.str.fullmatch(form).to_numpy() for form in (_NINTH, _TENTH))
    plain = ~bare.str.contains(":").to_numpy()
    if (ninth | tenth)[numbers].sum() < plain[numbers].sum() / 2:  # They are some other system's codes.
        ninth = tenth = np.zeros(len(bare), bool)
    ninth, tenth = (
        np.where(stated.isna(), form, stated == name) for form, name in ((ninth, "9"), (tenth, "10"))
    )
    votes = (tenth.astype(np.int8) - ninth)[numbers]
    if (unclear := (ninth & tenth)[numbers]).any():
        visits = rows.visit.to_numpy()
        of_visit = np.sign(np.bincount(visits, votes))[visits[unclear]]
        votes[unclear] = np.where(of_visit, of_visit, 1 if votes.sum() >= 0 else -1)
    # Each entry stands twice: as a code of the ninth version, and of the tenth.
    names = pd.concat(
        [("ICD9:" + bare).where(ninth, written), ("ICD10:" + bare).where(tenth)], ignore_index=True
    )
    entries = numbers + len(bare) * (votes > 0).astype(np.int32)
    return Coded.of(entries, names[np.bincount(entries, minlength=len(names)) > 0], len(names))
