"""The OMOP Common Data Model, version 5."""

from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.names import DIAGNOSES, DRUGS, PROCEDURES
from visitbench_cohorts.sources import people
from visitbench_cohorts.sources.reader import UNITS, Reader, SourceData, missing
from visitbench_cohorts.sources.visits import NO_STAYS, gather_coded
from visitbench_cohorts.tables import delimited
from visitbench_cohorts.tables.categories import as_column, distinct, recode
from visitbench_cohorts.tables.codes import read_with_ids
from visitbench_cohorts.tables.table import SourceTable, end_to_end, open_table
from visitbench_cohorts.tables.times import times

_NDC = r"\d{9,11}|\d{4,5}-\d{3,4}-\d\d?"
_ATC = r"[A-Z]\d\d[A-Z][A-Z]\d\d"
_ICD = r"(?i)[A-Z]\d[0-9A-Z](?:\.?[0-9A-Z]{1,4})?|\d{3}(?:\.?\d\d?)?|E\d{3}\.\d"
_CONCEPT = "concept_id", "vocabulary_id", "concept_code", "concept_name"
_VERSIONS = {"ICD9CM": "9", "ICD9Proc": "9", "ICD10CM": "10", "ICD10": "10", "ICD10PCS": "10"}
_RACES = {
    "8527": "white",
    "8516": "black",
    "8515": "asian",
    "8657": "american indian",
    "8557": "pacific islander",
}
_DIED = "4216643"
_DISCHARGED = "discharge_to_concept_id", "discharged_to_concept_id"
_EVENTS = {
    DRUGS: ("drug_exposure", "drug", "drug_exposure_start"),
    DIAGNOSES: ("condition_occurrence", "condition", "condition_start"),
    PROCEDURES: ("procedure_occurrence", "procedure", "procedure"),
}
"""Each stream's table, and how its columns of concepts and of dates begin."""


def _moments(table: SourceTable, event: str) -> list[str]:
    """The optional datetime column, then the required date."""
    return [*table.present(f"{event}_datetime"), f"{event}_date"]


def _unless_zero(ids: pd.Series) -> pd.Series:
    return recode(ids, lambda values: values.mask(values.isin(["0", "-1"])))


class OmopReader(Reader):
    def read(self) -> SourceData:
        self.ledger.source = "OMOP"
        streams = self.each_stream(self._stream)
        if not self.wanted.needed and "visit_occurrence" not in self.source.shards:
            raise missing("visits", "the OMOP data has no visit_occurrence table")
        visits, events = gather_coded(self._stays(), streams, self.wanted.needed, self.ledger)
        return SourceData(
            visits[list(NO_STAYS)], events, self._attributes(visits), frozenset({"sex", "race"})
        )

    def _table(self, name: str, *expected: str) -> SourceTable:
        shards = [self.open(path, "person_id", *expected, role=name) for path in self.source.shards[name]]
        return end_to_end(shards, name)

    def _time(self, table: SourceTable, rows: pd.DataFrame, event: str) -> pd.Series:
        date = times(table, rows[f"{event}_date"], self.settings, dates_only=True)
        if (exact := rows.get(f"{event}_datetime")) is None:
            return date
        return times(table, exact, self.settings, dates_only=True).fillna(date)

    def _stays(self) -> pd.DataFrame:
        if "visit_occurrence" not in self.source.shards:
            return NO_STAYS
        table = self._table("visit_occurrence", "visit_occurrence_id")
        further = table.present("visit_end_datetime", "visit_end_date", *_DISCHARGED)
        rows = read_with_ids(
            table, "person_id", "visit_occurrence_id", *_moments(table, "visit_start"), *further
        )
        start = self._time(table, rows, "visit_start")
        end = self._time(table, rows, "visit_end") if "visit_end_date" in rows else start
        ids = {"patient": rows.person_id.astype("str"), "visit": rows.visit_occurrence_id.astype("str")}
        stays = pd.DataFrame({**ids, "start": start, "end": end.fillna(start)})
        for name in table.present(*_DISCHARGED):
            if _unless_zero(rows[name]).notna().any():
                stays["died"] = (rows[name] == _DIED).astype(float)
        return stays

    def _attributes(self, visits: pd.DataFrame) -> pd.DataFrame:
        found = {}
        if "person" in self.source.shards:
            table = self._table("person", "year_of_birth")
            names = "year_of_birth", "gender_concept_id", "race_concept_id", "race_source_value"
            rows = (
                read_with_ids(table, "person_id", *table.present(*names))
                .astype("str")
                .drop_duplicates("person_id")
            )
            person = (
                rows.set_index("person_id")
                .reindex(visits.patient, columns=names)
                .set_axis(visits.index)
                .astype("str")
            )
            found["age"] = people.age(
                people.year_of(visits.start) - pd.to_numeric(person.year_of_birth, errors="coerce")
            )
            found["sex"] = people.sex(person.gender_concept_id)
            found["race"] = (
                person.race_concept_id.map(_RACES)
                .astype("str")
                .fillna(people.words(person.race_source_value))
            )
        if "died" in visits:
            found["died"] = visits.died
        if "death" in self.source.shards:
            table = self._table("death", "death_date")
            rows = read_with_ids(table, "person_id", *_moments(table, "death"))
            deaths = self._time(table, rows, "death").groupby(rows.person_id.astype("str")).min()
            died = people.died_during(visits, visits.patient.map(deaths).astype(float))
            found["died"] = (died | (found.get("died", 0) == 1)).astype(float)
        return people.known(found, visits)

    def _concepts(self, wanted: pd.Series) -> pd.DataFrame:
        """These few of the vocabulary's millions, by ID."""
        if not (paths := self.source.shards.get("concept")):
            return pd.DataFrame(columns=_CONCEPT, dtype="str").set_index("concept_id")
        self.ledger.files |= dict.fromkeys(paths, "concept")
        # Athena's files are tab-separated, and their quotes are plain characters.
        grids = partial(delimited.grids, bare_tabs=True)
        table = end_to_end([open_table(path, _CONCEPT, text_grids=grids) for path in paths], "concept")
        ids = pa.array(wanted.dropna().unique(), pa.string())
        rows = table.read(
            *_CONCEPT, sift=lambda batch: batch.filter(pc.is_in(batch[0].cast(pa.string()), ids))
        )
        return rows.astype("str").drop_duplicates("concept_id").set_index("concept_id")

    def _stream(self, stream: str) -> pd.DataFrame:
        if stream not in _EVENTS:
            raise missing(stream, "only drugs, diagnoses and procedures are read from OMOP")
        name, kind, event = _EVENTS[stream]
        if name not in self.source.shards:
            raise missing(stream, f"the OMOP data has no {name} table")
        coding = [f"{kind}_{part}" for part in ("concept_id", "source_concept_id", "source_value")]
        coding += ["route_concept_id", "route_source_value"]
        table = self._table(name, *coding)
        names = "person_id", coding[0], *table.present("visit_occurrence_id", *coding[1:])
        raw = read_with_ids(table, *names, *_moments(table, event))
        self.count_rows(stream, table.path, len(raw))
        table.refuse(raw.person_id.isna(), "this cell is empty.")
        visit = raw.get(
            "visit_occurrence_id", recode(raw.person_id, lambda values: values.where(values == ""))
        )
        rows = pd.DataFrame(
            {"patient": raw.person_id, "visit": _unless_zero(visit), "time": self._time(table, raw, event)}
        )

        if visit.isin(["0", "-1"]).any() or visit.hasnans:
            rows["day"] = times(table, raw[f"{event}_date"], self.settings, dates_only=True)
        numbers, entries = distinct(raw[[name for name in coding if name in raw]])
        entries = (
            entries.reindex(columns=coding)
            .set_axis(["standard", "original", "value", "route", "way"], axis=1)
            .astype("str")
        )
        ids = entries[["standard", "original", "route"]]
        entries[list(ids)] = ids = ids.mask(ids == "0")
        concepts = self._concepts(pd.concat([column for _, column in ids.items()]))
        meanings = self._drugs(entries, concepts) if stream == DRUGS else _codes(stream, entries, concepts)
        for column, values in meanings.items():
            places, categories = pd.factorize(values)
            rows[column] = as_column(pd.Series(places[numbers], rows.index), categories)
        if stream == DRUGS:
            return rows
        return self.ledger.keep("with a code", UNITS[stream], rows, rows.code.notna())

    def _drugs(self, entries: pd.DataFrame, concepts: pd.DataFrame) -> dict[str, pd.Series]:
        """Codes from the concepts, if at hand, and from the source value. A concept ID is no RxCUI."""
        standard, value = entries.standard, entries.value

        def code(vocabulary: str) -> pd.Series:
            codes = concepts.concept_code[concepts.vocabulary_id == vocabulary]
            return standard.map(codes).astype("str").fillna(entries.original.map(codes).astype("str"))

        drugs = {
            "atc": code("ATC").fillna(value.where(value.str.fullmatch(_ATC))),
            "ndc": code("NDC").fillna(value.where(value.str.fullmatch(_NDC))),
            "rxcui": code("RxNorm"),
        }
        drugs["drug"] = standard.map(concepts.concept_name).astype("str").fillna(value).fillna(standard)
        drugs["route"] = entries.route.map(concepts.concept_name).astype("str").fillna(entries.way)
        if self.settings.drug_mapping == "ndc+name":
            # Even a bare concept ID is a drug, and counts against the coverage.
            drugs["name"] = drugs["drug"]
        return drugs


def _codes(stream: str, entries: pd.DataFrame, concepts: pd.DataFrame) -> dict[str, pd.Series]:
    """The ICD code behind the source concept or value, or else the standard concept, or else the value."""
    icd = concepts[concepts.vocabulary_id.isin(_VERSIONS)]
    code = entries.original.map(icd.concept_code).astype("str")
    version = entries.original.map(icd.vocabulary_id).map(_VERSIONS).astype("str")
    if stream == DIAGNOSES:
        code = code.fillna(entries.value.where(entries.value.str.fullmatch(_ICD)))
    return {"code": code.fillna("OMOP:" + entries.standard).fillna(entries.value), "version": version}
