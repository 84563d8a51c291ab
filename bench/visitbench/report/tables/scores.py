"""The score tables of each objective, and their companions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from visitbench.core.names import ObjectiveName
from visitbench.core.words import counted, listed, plural, unique
from visitbench.evaluation import label_metrics
from visitbench.report.grid import METHOD, by_row, legend, measure, model_row, score_table
from visitbench.report.inputs import token_cuts
from visitbench.report.study import Study
from visitbench.report.table import Cell, Column, Row, Table

RANKING = ("hit@1", "hit@3", "ndcg@3", "hit@5", "ndcg@5")
CLASSIFICATION = ("prauc", "f1", "jaccard", "ddi")


def metric_table(
    study: Study, kind: str, title: str, names: Sequence[str], notes: Sequence[str] = ()
) -> Table:
    measures = [measure(study, study.models, metric) for metric in names]
    return score_table(study, kind, title, study.models, measures, notes, against_control=True)


def classification(study: Study) -> Table:
    size = f"{plural(study.label).capitalize()}: the mean size of the predicted set"
    if not study.scores.schema.drug_labels:
        names = ["prauc", "f1", "jaccard", "recall@10", "recall@20", "set_size"]
        return metric_table(study, "classification", "Classification", names, [f"{size}."])
    notes = [f"{size}; a model that predicts few has few pairs."]
    if truth := study.of_any("ddi_truth"):
        notes.append(
            f"The true prescriptions have a DDI rate of {fmean(score.value for score in truth):.3f}."
        )
    elif study.started:
        notes.append("DDI is not available: the cohort has no table of drug interactions.")
    return metric_table(
        study, "classification", "Classification and drug safety", [*CLASSIFICATION, "set_size"], notes
    )


def _all_right(study: Study) -> str:
    return f"Hit@K counts a visit only if all of the top K {plural(study.label)} are right."


def ranking(study: Study) -> Table:
    notes = [f"{_all_right(study)} NDCG@1 equals Hit@1."]
    if study.started:
        sizes = [
            f"{fmean([score.n for score in study.of_any(f'hit@{k}')] or [0]):,.0f} at K = {k}"
            for k in (1, 3, 5)
        ]
        notes.append(
            f"Visits with fewer than K true {plural(study.label)} are left out, so the mean n of a split "
            f"is {listed(sizes)}."
        )
    return metric_table(study, "ranking", "Ranking", RANKING, notes)


def unfiltered(study: Study) -> Table:
    names = [*(f"{metric}_all" for metric in RANKING[1:]), "recall@10", "precision@10"]
    note = f"{_all_right(study)} Visits with fewer than K true ones are kept here, and can never be a hit."
    return metric_table(study, "unfiltered", "Ranking on all test visits", names, [note])


def risks(study: Study) -> Table:
    total = study.cohort.summary.labels
    notes = [
        "Macro F1 is the mean of the labels' F1; F1 (harm.) is the harmonic mean of macro precision "
        "and recall."
    ]
    if unscored := total - min((score.n for score in study.of_any("macro_auc")), default=total):
        notes.append(
            f"Macro AUC leaves out labels with one class in a test set: up to {unscored} of {total}."
        )
    return metric_table(
        study, "risks", "Disease risk", [metric.name for metric in label_metrics.SEVERAL], notes
    )


def discrimination(study: Study) -> Table:
    summary = study.cohort.summary
    note = (
        f"{summary.positives / summary.examples:.1%} of the examples are positive, which is the AUPRC "
        "of chance."
    )
    return metric_table(
        study, "discrimination", "Discrimination", [metric.name for metric in label_metrics.ONE], [note]
    )


def variants(study: Study) -> Table:
    varied = unique(model.id for model in study.entrants if model.variant)
    models = [model for id_ in varied for model in study.entrants if model.id == id_]
    table = score_table(
        study, "variants", "Variants", models, [measure(study, models, m) for m in study.headline]
    )
    rows = [replace(row, section=model.id) for row, model in zip(table.rows, models, strict=True)]
    return replace(table, rows=rows, notes=[*table.notes, "A key in brackets is fixed at that value."])


def same_text(study: Study) -> Table | None:
    """Models that read a note's beginning are compared with each other, and so are those that read on."""
    cuts = token_cuts(study)
    shortest = min(filter(None, cuts.values()), default=None)
    short = [model for model in study.entrants if shortest and cuts.get(model.name) == shortest]
    longer = [model for model in study.entrants if model.name in cuts and model not in short]
    if not (short and longer):
        return None
    rows = []
    for models in (short, longer):
        measures = [measure(study, models, metric) for metric in study.headline]
        for place, model in enumerate(models):
            read = Cell(f"{cut:,} tokens" if (cut := cuts[model.name]) else "whole note")
            row = model_row(study, model, [read, *(found.cells[place] for found in measures)])
            rows.append(replace(row, section=str(models is short)))
    columns = [METHOD, Column("Reads", numeric=False), *(found.column for found in measures)]
    notes = [
        "Each half is compared apart. A token is a word, or for BERT a piece of one.",
        *legend(study, rows),
    ]
    return Table(
        study.stem("text"),
        "On the same text, and on whole notes",
        study.provenance,
        columns,
        rows,
        notes,
        study.caveats,
    )


def labels(study: Study) -> Table | None:
    names = study.cohort.summary.names
    rows = [
        Row([Cell(names.get(label, label)), *measure(study, study.few, f"auc:{label}").cells])
        for label in study.scores.schema.labels
        if study.of_any(f"auc:{label}")
    ]
    if not rows:
        return None
    unscored = study.cohort.summary.labels - len(rows)
    notes = []
    if unscored:
        notes.append(f"Not shown, for having one class in every test set: {counted(unscored, 'label')}.")
    heads = [Column("Label", numeric=False, prose=True)]
    return by_row(study, study.stem("labels"), "AUC of each label", heads, rows, notes)


def calibration(study: Study) -> Table:
    notes = ["ECE: the mean gap between scores and the share of true labels, in ten equal ranges of score."]
    if study.scores.bars:
        notes.append(f"Both leave out the {plural(study.label)} that a patient has had, which are barred.")
    return metric_table(study, "calibration", "Calibration", ["brier", "ece"], notes)


def picked(study: Study) -> Table:
    return metric_table(study, "results", "Results", study.scores.picked)


_MAIN: Mapping[ObjectiveName, Sequence[Callable[[Study], Table]]] = {
    "sets": (classification, ranking),
    "labels": (risks,),
    "binary": (discrimination,),
}
_FURTHER: Mapping[ObjectiveName, Sequence[Callable[[Study], Table | None]]] = {
    "sets": (unfiltered,),
    "labels": (labels,),
    "binary": (),
}


def main_tables(study: Study) -> Iterator[Table]:
    if study.scores.picked and study.models:
        yield picked(study)
    elif study.models:
        yield from (make(study) for make in _MAIN[study.cohort.summary.objective])
    yield from filter(None, [same_text(study)])
    if any(model not in study.models and list(model.variant) != ["max_tokens"] for model in study.entrants):
        yield variants(study)


def further_tables(study: Study) -> Iterator[Table]:
    if study.started:
        makers = (calibration, *_FURTHER[study.cohort.summary.objective])
        yield from filter(None, (make(study) for make in makers))
