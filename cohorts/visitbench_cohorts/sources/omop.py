"""The OMOP Common Data Model, version 5."""

from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench_cohorts.records import DrugRecords
from visitbench_cohorts.sources.reader import Reader
from visitbench_cohorts.sources.visits import NO_STAYS, by_day, by_stay, mostly_identified
from visitbench_cohorts.tables import delimited
from visitbench_cohorts.tables.categories import as_column, distinct, recode
from visitbench_cohorts.tables.codes import read_with_ids
from visitbench_cohorts.tables.table import Table, open_table
from visitbench_cohorts.tables.times import times

_NDC = r"\d{9,11}|\d{4,5}-\d{3,4}-\d\d?"
_CONCEPT = "concept_id", "vocabulary_id", "concept_code", "concept_name"
_DRUG = (
    "drug_concept_id",
    "drug_source_concept_id",
    "drug_source_value",
    "route_concept_id",
    "route_source_value",
)


def _moments(table: Table, event: str) -> list[str]:
    """The optional datetime column, then the required date."""
    return [*table.present(f"{event}_datetime"), f"{event}_date"]


def _unless_zero(ids: pd.Series) -> pd.Series:
    return recode(ids, lambda values: values.mask(values.isin(["0", "-1"])))


class OmopReader(Reader):
    def _time(self, table: Table, rows: pd.DataFrame, event: str, *, day_ends: bool = False) -> pd.Series:
        *exact, date = (
            times(table, rows[name], self.request.settings, dates_only=True)
            for name in _moments(table, event)
        )
        date += 86_399 * day_ends
        return exact[0].fillna(date) if exact else date

    def _stays(self) -> pd.DataFrame:
        if "visit_occurrence" not in self.source.tables:
            return NO_STAYS
        table = self.open(self.source.tables["visit_occurrence"], "person_id", "visit_occurrence_id")
        moments = *_moments(table, "visit_start"), *table.present("visit_end_datetime", "visit_end_date")
        rows = read_with_ids(table, "person_id", "visit_occurrence_id", *moments)
        start = self._time(table, rows, "visit_start")
        end = self._time(table, rows, "visit_end", day_ends=True) if "visit_end_date" in rows else start
        ids = {"patient": rows.person_id.astype("str"), "visit": rows.visit_occurrence_id.astype("str")}
        return pd.DataFrame({**ids, "time": start, "end": end.fillna(start)})

    def _concepts(self, wanted: pd.Series) -> pd.DataFrame:
        """These few of the vocabulary's millions, by ID."""
        if (path := self.source.tables.get("concept")) is None:
            return pd.DataFrame(columns=_CONCEPT, dtype="str").set_index("concept_id")
        self.ledger.files.append(path)
        # Athena's files are tab-separated, and their quotes are plain characters.
        table = open_table(path, _CONCEPT, text_grids=partial(delimited.grids, bare_tabs=True))
        ids = pa.array(wanted.dropna().unique(), pa.string())
        rows = table.read(
            *_CONCEPT, sift=lambda batch: batch.filter(pc.is_in(batch[0].cast(pa.string()), ids))
        )
        return rows.astype("str").drop_duplicates("concept_id").set_index("concept_id")

    def _drugs(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        """Codes from the concepts, if at hand, and from the source value. A concept ID is no RxCUI."""
        numbers, entries = distinct(rows[[name for name in _DRUG if name in rows]])
        standard, original, value, route_concept, route = (
            column for _, column in entries.reindex(columns=_DRUG).astype("str").items()
        )
        standard, original = standard.mask(standard == "0"), original.mask(original == "0")
        concepts = self._concepts(pd.concat([standard, original, route_concept]))

        def code(vocabulary: str) -> pd.Series:
            codes = concepts.concept_code[concepts.vocabulary_id == vocabulary]
            return standard.map(codes).astype("str").fillna(original.map(codes).astype("str"))

        is_ndc = value.str.fullmatch(_NDC)
        drugs = {"atc": code("ATC"), "ndc": code("NDC").fillna(value.where(is_ndc)), "rxcui": code("RxNorm")}
        drugs["drug"] = standard.map(concepts.concept_name).astype("str").fillna(value).fillna(standard)
        drugs["route"] = (
            route_concept.mask(route_concept == "0").map(concepts.concept_name).astype("str").fillna(route)
        )
        if self.request.settings.drug_mapping == "ndc+name":
            drugs["name"] = drugs["drug"].mask(drugs["drug"].str.fullmatch(r"[\d-]+"))
        categories = {name: pd.factorize(column) for name, column in drugs.items()}
        return {
            name: as_column(pd.Series(at[numbers], rows.index), values)
            for name, (at, values) in categories.items()
        }

    def prescriptions(self) -> DrugRecords:
        self.ledger.source = "OMOP"
        table = self.open(self.source.tables["drug_exposure"], "person_id", *_DRUG)
        names = "person_id", "drug_concept_id", *table.present("visit_occurrence_id", *_DRUG[1:])
        raw = read_with_ids(table, *names, *_moments(table, "drug_exposure_start"))
        self.count_rows(table.path, len(raw))
        table.refuse(raw.person_id.isna(), "this cell is empty.")
        time = self._time(table, raw, "drug_exposure_start")
        rows = pd.DataFrame({"patient": raw.person_id, "time": time, **self._drugs(raw)})
        if "visit_occurrence_id" in raw:
            rows["visit"] = _unless_zero(raw.visit_occurrence_id)
            if mostly_identified(rows):
                return by_stay(rows, self._stays(), self.ledger)
        return by_day(rows, self.ledger)
