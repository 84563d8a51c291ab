"""Scores within groups of patients or labels, and at each site."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np

from visitbench.core.limits import SMALLEST_GROUP
from visitbench.core.words import counted, plural
from visitbench.evaluation.grouping import FREQUENCY, HISTORY, REPEATS
from visitbench.evaluation.intervals import Sample
from visitbench.report.grid import by_row, compared
from visitbench.report.study import Study
from visitbench.report.table import Cell, Column, Row, Table, number
from visitbench.results.groups import Place, score_groups
from visitbench.store.records import Entrant


def group_samples(study: Study, model: Entrant, place: Place, metric: str) -> dict[int, Sample]:
    found = score_groups(study.scores).scores.get((model.name, place, metric), {})
    return {split: study.scores.sample(score) for split, score in found.items()}


def _notes(study: Study) -> list[str]:
    found, labels = score_groups(study.scores), plural(study.label)
    meanings = {
        HISTORY: "history: the number of input visits.",
        FREQUENCY: f"frequency: thirds of the {labels}, by how often training has them.",
        REPEATS: f"repeats: {labels} that the patient has had, or has not.",
    }
    attributes = {attribute for attribute, _ in found.patients} - set(study.cohort.summary.attributes)
    notes = ["Patients: those tested in a split, on average."]
    notes += [meaning for name, meaning in meanings.items() if name in attributes]
    if attributes - {HISTORY}:
        notes.append(f"A group of {labels} is ranked alone, in the visits that have a true one.")
    if found.suppressed:
        notes.append(
            f"Suppressed, for having under {SMALLEST_GROUP} test patients: "
            f"{counted(found.suppressed, 'group')}."
        )
    return notes


def groups(study: Study) -> Iterator[Table]:
    found = score_groups(study.scores)
    heads = [Column("Attribute", numeric=False), Column("Group", numeric=False), Column("Patients")]
    if not (found.patients or found.suppressed):
        return
    for metric in study.shown_metrics:
        rows, direction = [], study.scores.metrics[metric].direction
        for place, sizes in found.patients.items():
            samples = {model.name: group_samples(study, model, place, metric) for model in study.few}
            cells = compared(study, samples, direction).values()
            rows.append(Row([*map(Cell, place), number(round(fmean(sizes.values()))), *cells], place[0]))
        title = f"{study.title(metric)} by group"
        yield by_row(study, study.stem("groups", metric), title, heads, rows, _notes(study))


def sites(study: Study) -> Iterator[Table]:
    """Under `split.by`, each value with an interval of its own."""
    heads = [Column("Tested on", numeric=False), Column("Patients")]
    if not study.cohort.design.names:
        return
    for metric in study.shown_metrics:
        rows, direction = [], study.scores.metrics[metric].direction
        for split, name in enumerate(study.cohort.design.names):
            samples: dict[str, dict[int, Sample]] = {model.name: {} for model in study.few}
            for model, own in samples.items():
                if score := study.scores.of(model, metric).get(split):
                    own[split] = np.array([score.value, *score.left_out])
            patients = len(np.unique(study.scores.data.examples.patients[study.scores.split(split).test]))
            cells = compared(study, samples, direction, planned=1).values()
            rows.append(Row([Cell(name), number(patients), *cells]))
        table = by_row(
            study, study.stem("sites", metric), f"{study.title(metric)} of each test set", heads, rows, []
        )
        notes = [note.replace(study.test_kind, "paired t-test over its patients") for note in table.notes]
        caption = f"{study.setting} Each row's 95% interval resamples its own patients."
        yield replace(table, caption=caption, notes=notes)
