"""The score tables: ARCI's Tables 2 to 5, DSLAM's 3 and 4, and their companions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from visitbench.evaluation.prescriptions import RANKS
from visitbench.report import metrics
from visitbench.report.grid import legend, measure, score_table
from visitbench.report.study import Study
from visitbench.report.table import Cell, Column, Row, Table
from visitbench.report.text import counted, listed, unique

_ALL_RIGHT = "Hit@K counts a visit only if all of the top K drugs are right."


def main_tables(study: Study) -> Iterator[Table]:
    if not study.models:
        return
    yield from [risks(study)] if study.is_notes else [classification(study), ranking(study)]
    if len(study.models) < len(study.cohort.models):
        yield variants(study)


def further_tables(study: Study) -> Iterator[Table]:
    if not study.scores:
        return
    if study.is_notes:
        yield from filter(None, [labels(study)])
        return
    yield unfiltered(study)


def _table(study: Study, kind: str, title: str, names: Sequence[str], notes: Sequence[str]) -> Table:
    measures = [measure(study, study.models, metric) for metric in names]
    return score_table(study, kind, title, study.models, measures, notes, against_control=True)


def classification(study: Study) -> Table:
    if truth := study.rows_of("ddi_truth"):
        ddi = f"The true prescriptions have a DDI rate of {fmean(row.value for row in truth):.3f}."
    else:
        ddi = "DDI is not available: the cohort has no table of drug interactions." * bool(study.scores)
    notes = ["Drugs: the mean size of the predicted set; a model that predicts few has few pairs.", ddi]
    names = [*metrics.CLASSIFICATION, "set_size"]
    return _table(study, "classification", "Classification and drug safety", names, notes)


def ranking(study: Study) -> Table:
    found = {k: study.rows_of(f"hit@{k}") for k in RANKS}
    sizes = [f"{fmean([row.n for row in rows] or [0]):,.0f} at K = {k}" for k, rows in found.items()]
    notes = [
        f"{_ALL_RIGHT} NDCG@1 equals Hit@1.",
        f"Visits with fewer than K true drugs are left out, so the mean n of a split is {listed(sizes)}."
        * bool(study.scores),
    ]
    return _table(study, "ranking", "Ranking", metrics.RANKING, notes)


def unfiltered(study: Study) -> Table:
    names = [f"{metric}_all" for metric in metrics.RANKING[1:]]
    notes = [f"{_ALL_RIGHT} Visits with fewer than K true drugs are kept here, and can never be a hit."]
    return _table(study, "unfiltered", "Ranking on all test visits", names, notes)


def risks(study: Study) -> Table:
    total = study.cohort.summary.labels
    fewest = min((row.n for row in study.rows_of("macro_auc")), default=total)
    notes = [
        "Every visit is scored against its own labels. Macro F1 is the mean "
        "of the labels' F1; F1 (harm.) is the DSLAM paper's, the harmonic mean of macro precision "
        "and recall.",
        f"Macro AUC leaves out labels with one class in a test set: up to {total - fewest} of {total}."
        * (fewest < total),
    ]
    return _table(study, "risks", "Disease risk", metrics.MICRO + metrics.MACRO, notes)


def variants(study: Study) -> Table:
    varied = unique(model.id for model in study.cohort.models if model.variant)
    models = [model for id_ in varied for model in study.cohort.models if model.id == id_]
    table = score_table(
        study, "variants", "Variants", models, [measure(study, models, m) for m in study.headline]
    )
    rows = [replace(row, section=model.id) for row, model in zip(table.rows, models, strict=True)]
    return replace(table, rows=rows, notes=[*table.notes, "A key in brackets is fixed at that value."])


def scored_labels(study: Study) -> list[str]:
    """Those that have both classes in some test set."""
    return unique(metric.removeprefix("auc:") for _, metric in study.scores if metric.startswith("auc:"))


def labels(study: Study) -> Table | None:
    models, names = study.featured, study.cohort.summary.names
    rows = [
        Row([Cell(names.get(label, label)), *measure(study, models, f"auc:{label}").cells])
        for label in scored_labels(study)
    ]
    if not (rows and models):
        return None
    columns = [Column("Label", numeric=False, prose=True), *(Column(model.title) for model in models)]
    notes = [note.replace("each column", "each row") for note in legend(rows)]
    notes.append("The best model of each kind is shown; summary.csv has them all.")
    if unscored := study.cohort.summary.labels - len(rows):
        notes.append(f"Not shown, for having one class in every test set: {counted(unscored, 'label')}.")
    return Table(
        study.stem("labels"), "AUC of each label", study.provenance, columns, rows, notes, study.caveats
    )
