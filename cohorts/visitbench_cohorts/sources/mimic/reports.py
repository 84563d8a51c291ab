"""One discharge report for each admission, sifted from a stream of all the notes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.errors import TaskUnavailableError
from visitbench.core.names import NOTES
from visitbench_cohorts.sources.mimic.admissions import Mimic
from visitbench_cohorts.sources.mimic.hospital_course import hospital_course
from visitbench_cohorts.tables.codes import identifiers
from visitbench_cohorts.tables.times import times

# What marks a discharge report in each release's table of notes.
_REPORTS = {
    "noteevents": {"category": "discharge summary", "description": "report"},
    "discharge": {"note_type": "ds"},
}
_SECTIONS = {
    "clean": "hospital-course section",
    "published": 'text between "Brief Hospital Course" and "Medications on Admission"',
}


def _is(column: pa.Array, word: str) -> pa.Array:
    return pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string()))), word)


def _reports(mimic: Mimic) -> pd.DataFrame:
    """Each discharge report's hospital course."""
    name = next((name for name in _REPORTS if name in mimic.source.tables), None)
    if name is None:
        raise TaskUnavailableError(
            "No notes: the MIMIC data has neither NOTEEVENTS nor MIMIC-IV-Note's discharge table. "
            "Add the folder that holds them with another --data."
        )
    table = mimic.table(name)
    kinds = _REPORTS[name]
    order = table.present("chartdate", "note_seq", "charttime", "row_id")
    total = 0

    def sift(batch: pa.RecordBatch) -> pa.RecordBatch:
        nonlocal total
        empty_rows = pc.sum(_is(batch[next(iter(kinds))], ""), min_count=0).as_py()
        total += len(batch) - empty_rows
        for column, word in kinds.items():
            batch = batch.filter(_is(batch[column], word))
        return batch.set_column(0, "text", hospital_course(batch["text"], mimic.protocol))

    notes = table.read("text", "hadm_id", *kinds, *order, *table.present("iserror"), sift=sift)
    mimic.count_rows(NOTES, table.path, total)
    mimic.sizes[NOTES] = total
    if notes.empty:
        raise TaskUnavailableError(f"No notes: {table.path.name} has no discharge summaries.")
    mimic.ledger.count("that are discharge reports", "notes", len(notes), total)
    if "iserror" in notes:
        notes = mimic.ledger.keep("not marked as an error", "notes", notes, ~notes.iserror.isin(["1", "1.0"]))
    notes = notes.assign(
        hadm_id=identifiers(table, notes.hadm_id),
        **{column: times(table, notes[column], mimic.settings) for column in order},
    )
    return notes[["hadm_id", *order, "text"]]


def latest_reports(mimic: Mimic) -> pd.DataFrame:
    """Each admission's latest usable report. It dates from the discharge, or from its own date if later."""
    notes = mimic.placed(_reports(mimic), "notes")
    notes = mimic.ledger.keep("with a hospital course", "notes", notes, notes.text.notna())
    order = notes.drop(columns="text")
    # The text settles ties, so that the order of the rows never does.
    order["tie"] = notes.text[order.duplicated(keep=False)].rank(method="dense")
    latest = order.sort_values(list(order), na_position="first").drop_duplicates("visit", keep="last")
    notes = mimic.ledger.keep(
        "that are the admission's latest", "notes", notes, notes.index.isin(latest.index)
    )
    mimic.ledger.methods.append(
        f"A note was the {_SECTIONS[mimic.protocol]} of the admission's discharge summary."
    )
    written = notes.reindex(columns=["chartdate", "charttime"]).max(axis=1).to_numpy(float)
    return notes[["visit", "text"]].assign(time=np.fmax(written, mimic.visits.end.to_numpy()[notes.visit]))
