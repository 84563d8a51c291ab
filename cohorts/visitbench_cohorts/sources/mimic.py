"""MIMIC-III, and MIMIC-IV with MIMIC-IV-Note."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.errors import InputError, TaskUnavailableError
from visitbench_cohorts.records import DrugRecords, NoteRecords
from visitbench_cohorts.reference.phenotypes import PHENOTYPES
from visitbench_cohorts.sources.hospital_course import hospital_course
from visitbench_cohorts.sources.reader import Reader
from visitbench_cohorts.tables.categories import distinct, positions
from visitbench_cohorts.tables.codes import identifiers, read_with_ids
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
_ADULT = 18 * 365.25 * 86_400


def _is(column: pa.Array, word: str) -> pa.Array:
    return pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string()))), word)


class MimicReader(Reader):
    def _table(self, name: str) -> Table:
        if name not in self.source.tables:
            raise InputError(f"The MIMIC data has no {name.upper()} table. {_NOT_MIMIC}")
        return self.open(self.source.tables[name], "subject_id", "hadm_id", "dob")

    def _admissions(self, task_rows: int) -> pd.DataFrame:
        """The visits. They also tell which release this is."""
        table, ledger, settings = self._table("admissions"), self.ledger, self.request.settings
        needed = "subject_id", "hadm_id", "admittime"
        table.require(*needed, advice=_NOT_MIMIC)
        rows = read_with_ids(table, *needed, *table.present("dischtime", "diagnosis")).drop_duplicates()
        for name in needed:
            table.refuse(rows[name].isna(), "this cell is empty.")
        table.refuse(rows.hadm_id.duplicated(), "an earlier row describes the same admission differently.")
        ids = {"patient": rows.subject_id.astype("str"), "visit": rows.hadm_id.astype("str")}
        visits = pd.DataFrame({**ids, "time": times(table, rows.admittime, settings)})
        if "dischtime" in rows:
            stays = visits.assign(end=times(table, rows.dischtime, settings)).sort_values(["time", "end"])
            busy_until = stays.groupby("patient").end.cummax().groupby(stays.patient).shift()
            odd = {
                "end before they start": stays.end < stays.time,
                "overlap another": stays.time < busy_until,
            }
            ledger.statistics |= {
                f"Stays that {how}": found.sum() for how, found in odd.items() if found.any()
            }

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

    def _placed(self, rows: pd.DataFrame, visits: pd.DataFrame, unit: str) -> pd.DataFrame:
        rows = self.ledger.keep("with an admission ID", unit, rows, rows.hadm_id.notna())
        rows = rows.assign(visit=positions(rows.hadm_id, visits.visit)).drop(columns="hadm_id")
        return self.ledger.keep("of a known admission", unit, rows, rows.visit >= 0)

    def prescriptions(self) -> DrugRecords:
        self._table("admissions")
        if "prescriptions" not in self.source.tables:
            raise TaskUnavailableError("No prescriptions: the MIMIC data has no PRESCRIPTIONS table.")
        table = self._table("prescriptions")
        rows = read_with_ids(table, "hadm_id", "ndc", *table.present("drug"))
        self.count_rows(table.path, len(rows))
        visits = self._admissions(len(rows))
        return DrugRecords(visits, self._placed(rows, visits, "rows"))

    def _reports(self) -> tuple[pd.DataFrame, int]:
        """Each discharge report's hospital course, oldest first, and the number of notes of all kinds."""
        name = next((name for name in ("noteevents", "discharge") if name in self.source.tables), None)
        if name is None:
            raise TaskUnavailableError(
                "No notes: the MIMIC data has neither NOTEEVENTS nor MIMIC-IV-Note's discharge table. "
                "Add the folder that holds them with another --data."
            )
        table = self._table(name)
        kinds = (
            {"note_type": "ds"}
            if name == "discharge"
            else {"category": "discharge summary", "description": "report"}
        )
        order = table.present("chartdate", "note_seq", "charttime", "row_id")
        total = 0

        def sift(batch: pa.RecordBatch) -> pa.RecordBatch:
            nonlocal total
            total += len(batch) - pc.sum(_is(batch[next(iter(kinds))], ""), min_count=0).as_py()
            for column, word in kinds.items():
                batch = batch.filter(_is(batch[column], word))
            return batch.set_column(0, "text", hospital_course(batch["text"], self.request.protocol))

        notes = table.read("text", "hadm_id", *kinds, *order, *table.present("iserror"), sift=sift)
        self.count_rows(table.path, total)
        if notes.empty:
            raise TaskUnavailableError(f"No notes: {table.path.name} has no discharge summaries.")
        self.ledger.count("that are discharge reports", "notes", len(notes), total)
        if "iserror" in notes:
            notes = self.ledger.keep(
                "not marked as an error", "notes", notes, ~notes.iserror.isin(["1", "1.0"])
            )
        notes = notes.assign(
            hadm_id=identifiers(table, notes.hadm_id),
            **{column: times(table, notes[column], self.request.settings) for column in order},
        )
        return notes[["hadm_id", *order, "text"]], total

    def _latest_reports(self) -> pd.DataFrame:
        """The admissions that have a usable report, with the latest."""
        notes, total = self._reports()
        visits = self._admissions(total)
        notes = self._placed(notes, visits, "notes")
        notes = self.ledger.keep("with a hospital course", "notes", notes, notes.text.notna())
        order = notes.drop(columns="text")
        # The text settles ties, so that the order of the rows never does.
        order["tie"] = notes.text[order.duplicated(keep=False)].rank(method="dense")
        latest = order.sort_values(list(order), na_position="first").drop_duplicates("visit", keep="last")
        notes = self.ledger.keep(
            "that are the admission's latest", "notes", notes, notes.index.isin(latest.index)
        )
        return visits.iloc[notes.visit].assign(text=notes.text.array)

    def _single_icu_stays(self, visits: pd.DataFrame) -> pd.DataFrame:
        """The filter of Harutyunyan et al."""
        places = "first_careunit", "last_careunit", "first_wardid", "last_wardid"
        table = self._table("icustays")
        stays = read_with_ids(table, "hadm_id", *table.present(*places)).astype("str").fillna("")
        stays = stays.drop_duplicates("hadm_id", keep=False)
        for first, last in (places[:2], places[2:]):
            if first in stays and last in stays:
                stays = stays[stays[first] == stays[last]]
        name = "with one ICU stay and no transfer (cohort.icu_filter)"
        visits = self.ledger.keep(name, "visits", visits, visits.visit.isin(stays.hadm_id))
        if "patients" in self.source.tables and "dob" in (table := self._table("patients")):
            people = read_with_ids(table, "subject_id", "dob").drop_duplicates("subject_id")
            born = times(table, people.dob, self.request.settings).set_axis(people.subject_id.astype("str"))
            children = visits.time - visits.patient.map(born) < _ADULT
            visits = self.ledger.keep("of adults (cohort.icu_filter)", "visits", visits, ~children)
        return visits

    def _categories(self, visits: pd.DataFrame) -> pd.DataFrame:
        """The diagnoses of these visits as `row` and `ccs`, which is blank for an unknown code."""
        table = self._table("diagnoses_icd")
        columns = ["icd_code", "icd_version"] if "icd_code" in table else ["icd9_code"]
        rows = read_with_ids(table, "hadm_id", *columns)
        rows = rows.assign(at=positions(rows.hadm_id, visits.visit))
        rows = rows[(rows["at"] >= 0) & rows[columns[0]].notna()]
        numbers, codes = distinct(rows[columns])
        codes = codes.assign(icd_code=codes[columns[0]].str.upper().str.replace(".", ""), code=codes.index)
        codes["icd_version"] = codes.icd_version.str.removesuffix(".0") if "icd_version" in codes else "9"
        known = codes.merge(self.reference.table("icd_ccs"), "left", ["icd_version", "icd_code"])
        found = pd.DataFrame({"row": visits.index[rows["at"]], "code": numbers}).merge(known[["code", "ccs"]])
        if (share := found.ccs.notna().mean()) < self.request.settings.min_coverage:
            raise InputError(
                f"Only {share:.0%} of the codes in {table.path.name} are in the reference tables, which is "
                "too low a coverage. Check them both, or lower cohort.min_coverage."
            )
        self.ledger.statistics["Share of diagnoses with a CCS category"] = share
        return found

    def notes(self, labelled: bool) -> NoteRecords:
        self._table("admissions")
        visits, settings = self._latest_reports(), self.request.settings
        if not labelled:
            return NoteRecords(visits)
        if settings.icu_filter and "icustays" in self.source.tables:
            visits = self._single_icu_stays(visits)
        found = self._categories(visits)
        visits = self.ledger.keep("with diagnoses", "visits", visits, visits.index.isin(found.row))
        phenotypes = PHENOTYPES.assign(label=PHENOTYPES["type" if settings.labels == "groups" else "name"])
        descriptions = {label: tuple(names.str.lower()) for label, names in phenotypes.groupby("label").name}
        return NoteRecords(visits, found.merge(phenotypes[["ccs", "label"]])[["row", "label"]], descriptions)
