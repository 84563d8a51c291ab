"""A ROC curve for each label, as in DSLAM's Figure 5."""

import textwrap
from statistics import fmean

import numpy as np

from visitbench.report.figures.canvas import GREY, Canvas, Drawing, Style, drawable, role_colour
from visitbench.report.study import Study

FALSE_RATES = np.linspace(0, 1, 101)
_MOST_LABELS, _TITLE_WIDTH = 9, 32


def true_rates(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The ROC curve at `FALSE_RATES`. On a fixed grid curves can be averaged, and show no single visit."""
    _, rank = np.unique(-scores, return_inverse=True)
    hits, alarms = (np.r_[0, np.bincount(rank, side).cumsum()] / side.sum() for side in (truth, ~truth))
    return np.interp(FALSE_RATES, alarms, hits)


def roc(study: Study) -> Drawing | None:
    models, entries = study.featured, study.scores.entries
    if study.cohort.summary.objective == "sets" or not models:
        return None
    splits = sorted(set.intersection(*(set(entries[model.name]) for model in models)))
    cohort = next(iter(entries[models[0].name].values())).cohort
    truth, labels = cohort.examples.truth(), cohort.schema.labels
    areas = ["auroc"] if study.cohort.summary.objective == "binary" else [f"auc:{label}" for label in labels]
    scored = {
        column: usable
        for column in np.argsort(-truth.sum(axis=0), kind="stable")
        if (usable := [at for at in splits if at in study.values(models[0], areas[column])])
    }
    columns = sorted([*scored][:_MOST_LABELS])
    if not columns:
        return None

    styles: list[Style] = [
        {
            "color": role_colour(study, model),
            "linewidth": 1.4,
            "linestyle": "--" if model in study.ours[1:] else "-",
        }
        for model in models
    ]
    key = [(model.title, style) for model, style in zip(models, styles, strict=True)]
    canvas = Canvas(study, len(columns), height=2.0, across=2 if len(columns) == 4 else 3, gap=0.4, key=key)
    for number, (model, style) in enumerate(zip(models, styles, strict=True)):
        found = {at: (entry.split.test, entry.scores("test")) for at, entry in entries[model.name].items()}
        for panel, column in zip(canvas.panels, columns, strict=True):
            tests = (found[split] for split in scored[column])
            curve = np.mean(
                [true_rates(truth[rows, column], scores[:, column]) for rows, scores in tests], axis=0
            )
            panel.plot([0, *FALSE_RATES], [0, *curve], zorder=len(models) + 2 - number, **style)
            aucs = study.values(model, areas[column])
            area = fmean(aucs[split] for split in scored[column])
            line = 0.08 * (len(models) - number) - 0.04
            panel.text(0.98, line, f"AUC {area:.3f}", color=style["color"], ha="right", size=7.5)
    for panel, column in zip(canvas.panels, columns, strict=True):
        panel.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle=":")
        panel.set(xlim=(-0.02, 1), ylim=(0, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        panel.set(xlabel="False positive rate")
        name = drawable(study.cohort.summary.names.get(labels[column], labels[column]))
        panel.set_title(textwrap.fill(name, _TITLE_WIDTH, max_lines=2, placeholder="…"), size=7.5, pad=3)
        if panel.get_position().x0 == canvas.panels[0].get_position().x0:
            panel.set_ylabel("True positive rate")
    caption = "The best model of each kind. Curves are averaged over the splits that all of them finished."
    if len(columns) < len(scored):
        caption += f" The {len(columns)} commonest of {len(scored)} labels."
    return canvas.finish("roc", "ROC for each label", caption)
