"""MIMIC's admissions and patients, which every stream hangs on."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.names import DRUGS, NOTES
from visitbench.core.summary import SIMULATED_CAVEAT
from visitbench_cohorts.sources import people
from visitbench_cohorts.sources.reader import Reader
from visitbench_cohorts.tables.attributes import typed
from visitbench_cohorts.tables.categories import positions
from visitbench_cohorts.tables.codes import read_with_ids
from visitbench_cohorts.tables.table import SourceTable
from visitbench_cohorts.tables.times import times

SIMULATED = "SIMULATED BY VISITBENCH"
"""The simulator's admitting diagnosis, which goes wherever its files are copied."""

# Rows in MIMIC-III 1.4, and at least those of MIMIC-IV 2.2. Only the former was used by the papers.
_FULL_SIZES = {
    "MIMIC-III": {"admissions": 58_976, DRUGS: 4_156_450, NOTES: 2_083_180},
    "MIMIC-IV": {"admissions": 431_231, DRUGS: 15_416_708, NOTES: 331_000},
}
_NOT_MIMIC = "To read a table of your own instead, name the file itself with --data."


def _odd_stays(stays: pd.DataFrame) -> dict[str, float]:
    """They are counted, and kept in order of admission."""
    stays = stays.sort_values(["start", "end"])
    busy_until = stays.groupby("patient").end.cummax().groupby(stays.patient).shift()
    odd = {"end before they start": stays.end < stays.start, "overlap another": stays.start < busy_until}
    return {f"Stays that {how}": found.sum() for how, found in odd.items() if found.any()}


@dataclass
class Mimic(Reader):
    sizes: dict[str, int] = field(default_factory=dict)
    """The rows of each stream that was read."""

    def table(self, name: str) -> SourceTable:
        if name not in self.source.tables:
            raise InputError(f"The MIMIC data has no {name.upper()} table. {_NOT_MIMIC}")
        return self.open(self.source.tables[name], "subject_id", "hadm_id", "dob", "gender")

    @cached_property
    def _admissions(self) -> pd.DataFrame:
        table, needed = self.table("admissions"), ("subject_id", "hadm_id", "admittime")
        table.require(*needed, advice=_NOT_MIMIC)
        further = table.present(
            "dischtime", "diagnosis", "race", "ethnicity", "insurance", "hospital_expire_flag"
        )
        rows = read_with_ids(table, *needed, *further).drop_duplicates()
        for name in needed:
            table.refuse(rows[name].isna(), "this cell is empty.")
        table.refuse(rows.hadm_id.duplicated(), "an earlier row describes the same admission differently.")
        end = times(table, rows.dischtime, self.settings) if "dischtime" in rows else float("nan")
        return rows.assign(start=times(table, rows.admittime, self.settings), end=end).reset_index(drop=True)

    @cached_property
    def visits(self) -> pd.DataFrame:
        rows = self._admissions
        ids = {"patient": rows.subject_id.astype("str"), "visit": rows.hadm_id.astype("str")}
        return pd.DataFrame({**ids, "start": rows.start, "end": rows.end})

    @cached_property
    def attributes(self) -> pd.DataFrame:
        rows, found = self._admissions, self._of_patients()
        for name, column in (("race", "ethnicity"), ("race", "race"), ("insurance", "insurance")):
            if column in rows:
                found[name] = people.words(rows[column])
        if "hospital_expire_flag" in rows:
            found["died"] = typed(rows.hospital_expire_flag)
        return people.known(found, self.visits)

    def _of_patients(self) -> dict[str, pd.Series]:
        if "patients" not in self.source.tables:
            return {}
        table, visits, found = self.table("patients"), self.visits, {}
        rows = read_with_ids(
            table, "subject_id", *table.present("gender", "dob", "anchor_age", "anchor_year")
        )
        rows = rows.drop_duplicates("subject_id")

        def of_visits(values: pd.Series) -> pd.Series:
            return visits.patient.map(values.set_axis(rows.subject_id.astype("str")))

        if "dob" in rows:
            found["age"] = people.age(
                (visits.start - of_visits(times(table, rows.dob, self.settings))) / people.YEAR
            )
        elif "anchor_age" in rows and "anchor_year" in rows:
            year, age = (
                pd.to_numeric(rows[name].astype("str"), errors="coerce")
                for name in ("anchor_year", "anchor_age")
            )
            born = year - age
            found["age"] = people.age(people.year_of(visits.start) - of_visits(born))
        if "gender" in rows:
            found["sex"] = of_visits(people.sex(rows.gender))
        return found

    def note_release(self) -> None:
        """Say which release this is, and whether it is whole."""
        rows = self._admissions
        ledger = self.ledger
        path = self.source.tables["admissions"]
        ledger.statistics |= _odd_stays(self.visits)
        fourth = path.parent.name == "hosp" or "race" in rows or "discharge" in self.source.tables
        ledger.source = "MIMIC-IV" if fourth else "MIMIC-III"
        ledger.simulated = "diagnosis" in rows and SIMULATED in rows.diagnosis.cat.categories
        full, sizes = _FULL_SIZES[ledger.source], {"admissions": len(rows), **self.sizes}
        whole = all(size >= full.get(name, 0) for name, size in sizes.items())
        ledger.full_release = whole and not (fourth or ledger.simulated)
        if ledger.simulated:
            ledger.caveats.append(SIMULATED_CAVEAT)
        elif not whole:
            ledger.caveats.append(f"This is not the full release of {ledger.source}.")

    def place_of(self, admissions: pd.Series) -> pd.Series:
        return positions(admissions, self.visits.visit)

    def placed(self, rows: pd.DataFrame, unit: str) -> pd.DataFrame:
        """The rows of known admissions, with `hadm_id` replaced by `visit`, a position in `visits`."""
        rows = self.ledger.keep("with an admission ID", unit, rows, rows.hadm_id.notna())
        rows = rows.assign(visit=self.place_of(rows.hadm_id)).drop(columns="hadm_id")
        return self.ledger.keep("of a known admission", unit, rows, rows.visit >= 0)
