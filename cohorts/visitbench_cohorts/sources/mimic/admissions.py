"""MIMIC's admissions, which both tasks hang on."""

import pandas as pd

from visitbench.core.errors import InputError
from visitbench_cohorts.sources.reader import Reader
from visitbench_cohorts.tables.categories import positions
from visitbench_cohorts.tables.codes import read_with_ids
from visitbench_cohorts.tables.table import Table
from visitbench_cohorts.tables.times import times

SIMULATED = "SIMULATED BY VISITBENCH"
"""The simulator's admitting diagnosis, which goes wherever its files are copied."""

# Rows in MIMIC-III 1.4, and at least those of MIMIC-IV 2.2. Only the former was used by the papers.
_FULL_SIZES = {
    "MIMIC-III": {"admissions": 58_976, "prescriptions": 4_156_450, "notes": 2_083_180},
    "MIMIC-IV": {"admissions": 431_231, "prescriptions": 15_416_708, "notes": 331_000},
}
_NOT_MIMIC = "To read a table of your own instead, name the file itself with --data."


def _odd_stays(stays: pd.DataFrame) -> dict[str, float]:
    """They are counted, and kept in order of admission."""
    stays = stays.sort_values(["time", "end"])
    busy_until = stays.groupby("patient").end.cummax().groupby(stays.patient).shift()
    odd = {"end before they start": stays.end < stays.time, "overlap another": stays.time < busy_until}
    return {f"Stays that {how}": found.sum() for how, found in odd.items() if found.any()}


class Mimic(Reader):
    def table(self, name: str) -> Table:
        if name not in self.source.tables:
            raise InputError(f"The MIMIC data has no {name.upper()} table. {_NOT_MIMIC}")
        return self.open(self.source.tables[name], "subject_id", "hadm_id", "dob")

    def admissions(self, task_rows: int) -> pd.DataFrame:
        """The visits. They also tell which release this is."""
        table, ledger, settings = self.table("admissions"), self.ledger, self.request.settings
        needed = "subject_id", "hadm_id", "admittime"
        table.require(*needed, advice=_NOT_MIMIC)
        rows = read_with_ids(table, *needed, *table.present("dischtime", "diagnosis")).drop_duplicates()
        for name in needed:
            table.refuse(rows[name].isna(), "this cell is empty.")
        table.refuse(rows.hadm_id.duplicated(), "an earlier row describes the same admission differently.")
        ids = {"patient": rows.subject_id.astype("str"), "visit": rows.hadm_id.astype("str")}
        visits = pd.DataFrame({**ids, "time": times(table, rows.admittime, settings)})
        if "dischtime" in rows:
            ledger.statistics |= _odd_stays(visits.assign(end=times(table, rows.dischtime, settings)))

        fourth = table.path.parent.name == "hosp" or "race" in table or "discharge" in self.source.tables
        ledger.source = "MIMIC-IV" if fourth else "MIMIC-III"
        ledger.simulated = "diagnosis" in rows and SIMULATED in rows.diagnosis.cat.categories
        full = _FULL_SIZES[ledger.source]
        whole = len(visits) >= full["admissions"] and task_rows >= full[self.request.task]
        ledger.full_release = whole and not (fourth or ledger.simulated)
        if ledger.simulated:
            ledger.caveats.append("Simulated patients: these results say nothing about real ones.")
        if ledger.simulated or not whole:
            ledger.caveats.append(f"This is not the full release of {ledger.source}.")
        return visits.reset_index(drop=True)

    def placed(self, rows: pd.DataFrame, visits: pd.DataFrame, unit: str) -> pd.DataFrame:
        """The rows of known admissions, with `hadm_id` replaced by `visit`, a position in `visits`."""
        rows = self.ledger.keep("with an admission ID", unit, rows, rows.hadm_id.notna())
        rows = rows.assign(visit=positions(rows.hadm_id, visits.visit)).drop(columns="hadm_id")
        return self.ledger.keep("of a known admission", unit, rows, rows.visit >= 0)
