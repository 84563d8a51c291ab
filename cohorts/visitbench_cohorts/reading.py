"""From a source's files to records: visits in order, and each stream's codes with their times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core import events as core_events
from visitbench.core import limits
from visitbench.core.errors import InputError
from visitbench.core.events import Events, Triples
from visitbench.core.ledger import Ledger
from visitbench.core.names import DIAGNOSES, DRUGS, NOTE_LABELS, NOTES
from visitbench.core.ragged import Ragged
from visitbench.core.records import NEXT_VISIT, Records
from visitbench.core.schema import Schema
from visitbench.core.settings import SourceSettings
from visitbench.core.task import CohortRequest
from visitbench.core.words import counted
from visitbench_cohorts.coding.coded import Coded
from visitbench_cohorts.coding.drugs import map_drugs
from visitbench_cohorts.coding.icd import name_diagnoses, name_procedures
from visitbench_cohorts.formats import Source
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.sources.meds import MedsReader
from visitbench_cohorts.sources.mimic import MimicReader
from visitbench_cohorts.sources.n2c2 import N2C2Reader
from visitbench_cohorts.sources.omop import OmopReader
from visitbench_cohorts.sources.own import OwnReader
from visitbench_cohorts.sources.reader import Reader, SourceData, Wanted
from visitbench_cohorts.tables.categories import folded

_READERS: dict[str, type[Reader]] = {
    "mimic": MimicReader,
    "omop": OmopReader,
    "meds": MedsReader,
    "n2c2": N2C2Reader,
    "own": OwnReader,
}
_YEAR_2100 = 4_102_444_800
"""Dates beyond this have been shifted, as in MIMIC and its conversions."""


def read_records(
    source: Source,
    request: CohortRequest,
    reference: Reference,
    wanted: Wanted,
    *,
    by_id: bool,
    to_come: bool = False,
) -> Records:
    """`by_id` orders visits as the ARCI authors did. `to_come` adds each patient's next visit."""
    settings = SourceSettings(**request.settings.model_dump())
    if settings.columns and source.reader != "own":
        raise InputError(
            "cohort.columns names the headers of a table of your own, and this data is in a standard format."
        )
    if source.reader != "own" and not all(
        name.lower().endswith(("_id", "ndc")) for name in settings.as_written
    ):
        raise InputError("In a standard format, cohort.as_written applies only to IDs and NDCs.")
    reader = _READERS[source.reader](source, wanted, settings, request.protocol, reference, Ledger())
    data, published = reader.read(), request.protocol == "published"
    visits = data.visits.assign(end=_ends(data, wanted.needed))
    if not by_id and (tied := visits.patient[visits.duplicated(["patient", "start"])].nunique()):
        reader.ledger.caveats.append(
            f"{tied:,} of the data's {counted(visits.patient.nunique(), 'patient')} have visits that start "
            "at the same time. Those are ordered by ID, which may not be their true order."
        )
    if to_come:
        coming = visits[["patient"]].drop_duplicates().assign(visit=NEXT_VISIT, start=np.inf, end=np.inf)
        visits = pd.concat([visits, coming], ignore_index=True)
    order = in_order(visits, by_id)
    rank, ends, streams, texts = np.argsort(order), visits.end.to_numpy(), {}, None
    for name in list(data.events):
        rows = data.events.pop(name)
        owners, times = rows.visit.to_numpy(np.int32), rows.time.to_numpy(float)
        if name == NOTES:
            streams[name], texts = _notes(
                rank[owners], np.where(np.isnan(times), ends[owners], times), rows.text, len(visits)
            )
        else:
            coded = _coded(name, rows, reader, data)
            streams[name] = Events.of(
                coded.vocabulary, _triples(coded, owners, times, rank, ends), len(visits)
            )
        if published:
            streams[name] = replace(streams[name], times=np.broadcast_to(-np.inf, streams[name].times.shape))
    attributes = data.attributes.reindex(visits.index)
    if to_come:
        constant = list(data.constant.intersection(attributes))
        attributes[constant] = attributes[constant].groupby(visits.patient).ffill()
    return Records(
        visits=visits.iloc[order].reset_index(drop=True),
        streams=streams,
        attributes=attributes.iloc[order].reset_index(drop=True),
        constant=data.constant,
        texts=texts,
        descriptions=data.descriptions,
        dated=data.dated,
        shifted=data.dated and (source.reader == "mimic" or data.visits.start.median() > _YEAR_2100),
        published=published,
        ccs=reference.ccs,
        ledger=reader.ledger,
    )


def as_trained(records: Records, schema: Schema) -> Records:
    """For a model with this schema, and with its spelling of each code that it knows."""
    streams = dict(records.streams)
    for name in streams.keys() - {NOTES}:
        theirs = pd.Series(schema.streams.get(name, schema.labels), dtype="str")
        ours = pd.Series(streams[name].vocabulary, dtype="str")
        spellings = dict(zip(folded(theirs), theirs, strict=True))
        streams[name] = streams[name].renamed(folded(ours).map(spellings).astype("str").fillna(ours).tolist())
    return replace(records, streams=streams, trained=schema)


def in_order(visits: pd.DataFrame, by_id: bool) -> np.ndarray:
    """Positions sorted by patient, time and visit ID."""
    ids = visits.visit
    number = ids.where(ids.str.fullmatch(r"-?[0-9]+")).astype("float64[pyarrow]")
    time = np.isinf(visits.start) if by_id else visits.start
    keys = {"patient": visits.patient, "time": time, "number": number, "size": ids.str.len(), "id": ids}
    return pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy().astype(np.int64)


def _ends(data: SourceData, needed: Sequence[str]) -> np.ndarray:
    """A visit whose end is not given lasts until its latest event. None ends before it starts."""
    latest = data.visits.start.to_numpy(copy=True)
    if data.visits.end.hasnans:
        for rows in (data.events[name] for name in needed if name in data.events):
            np.fmax.at(latest, rows.visit.to_numpy(np.int32), rows.time.to_numpy(float))
    return np.fmax(data.visits.end.fillna(pd.Series(latest)), data.visits.start).to_numpy()


def _coded(stream: str, rows: pd.DataFrame, reader: Reader, data: SourceData) -> Coded:
    if stream == NOTE_LABELS:
        labels = sorted(data.descriptions)
        meanings = Ragged.from_lists([(), *([place] for place in range(len(labels)))])
        return Coded(tuple(labels), pd.Index(labels, dtype="str").get_indexer(rows.label) + 1, meanings)
    if rows.empty:
        return Coded((), np.zeros(0, int), Ragged.empty(0))
    if stream == DRUGS:
        return map_drugs(rows, reader.settings, reader.protocol, reader.reference, reader.ledger)
    return name_diagnoses(rows) if stream == DIAGNOSES else name_procedures(rows)


def _triples(
    coded: Coded, owners: np.ndarray, times: np.ndarray, rank: np.ndarray, ends: np.ndarray
) -> Iterator[Triples]:
    """An undated event dates from its visit's end."""
    for start in range(0, max(1, len(owners)), core_events.ROWS_AT_ONCE):
        rows = slice(start, start + core_events.ROWS_AT_ONCE)
        codes = coded.meanings.take(coded.entries[rows])
        dated = np.where(np.isnan(times[rows]), ends[owners[rows]], times[rows])
        yield np.repeat(rank[owners[rows]], codes.lengths), codes.values, np.repeat(dated, codes.lengths)


def _notes(owners: np.ndarray, times: np.ndarray, texts: pd.Series, visits: int) -> tuple[Events, pd.Series]:
    """In order of time, then of the file. A row that repeats the last, as for another label, is dropped."""
    limits.NOTE_LENGTH.check(texts.str.len().max())
    order = np.lexsort((times, owners))
    follows = np.flatnonzero(np.diff(owners[order]) == 0) + 1
    repeats = texts.array[order[follows]] == texts.array[order[follows - 1]]
    order = np.delete(order, follows[np.asarray(repeats, bool)])
    codes = Ragged.from_lengths(np.bincount(owners[order], minlength=visits), order)
    return Events((), codes, times[order]), texts.reset_index(drop=True)
