"""How the models got there: learning curves, the search's progress, and what training cost."""

from collections.abc import Iterable
from itertools import accumulate
from statistics import fmean

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from visitbench.report.figures.canvas import Canvas, Drawing, Style, model_styles
from visitbench.report.study import Study


def _canvas(
    study: Study, names: Iterable[str], panels: int = 1, **overrides: str
) -> tuple[Canvas, dict[str, Style]]:
    """With a key of these models, and their styles."""
    styles = model_styles(study)
    titles = {model.name: model.title for model in study.models}
    styles = {name: styles[name] | overrides for name in names}
    return Canvas(study, panels, key=[(titles[name], style) for name, style in styles.items()]), styles


def _chosen_by(study: Study) -> str:
    patients = "Test" if study.run.protocol == "published" else "Validation"
    return f"{patients} {study.title(study.main_metric)}"


def learning_curves(study: Study) -> Drawing | None:
    firsts = {m.name: chosen[min(chosen)] for m in study.models if (chosen := study.chosen(m))}
    curves = {name: np.array(trial.curve).T for name, trial in firsts.items() if trial.curve}
    if not curves:
        return None
    canvas, styles = _canvas(study, curves, panels=2)
    left, right = canvas.panels
    for name, (losses, scores) in curves.items():
        epochs, best = np.arange(len(scores)) + 1, [int(scores.argmax())]
        left.plot(epochs, losses / (abs(losses[0]) or 1), markevery=best, **styles[name])
        right.plot(epochs, scores, markevery=best, **styles[name])
    for panel, label in ((left, "Training loss, over its first value"), (right, _chosen_by(study))):
        panel.set(xlabel="Epoch", ylabel=label)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    caption = "The chosen trial of each model's first finished split. The marker is its best epoch."
    return canvas.finish("learning", "Learning curves", caption)


def search_progress(study: Study) -> Drawing | None:
    curves = {}
    for model in study.models:
        searches = (search for search in study.searches(model) if search.chosen)
        bests = [list(accumulate((trial.valid_score for trial in search.tried), max)) for search in searches]
        if (longest := max(map(len, bests), default=0)) > 1:
            curves[model.name] = np.mean(
                [np.pad(best, (0, longest - len(best)), "edge") for best in bests], 0
            )
    if not curves:
        return None
    canvas, styles = _canvas(study, curves)
    (panel,) = canvas.panels
    for name, curve in curves.items():
        panel.plot(np.arange(len(curve)) + 1, curve, markevery=[-1], **styles[name])
    panel.set(xlabel="Trials", ylabel=f"{_chosen_by(study)}, best so far")
    panel.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
    caption = "The mean over finished splits. A line that still rises at its end could use more trials."
    return canvas.finish("search", "Search progress", caption)


def cost(study: Study) -> Drawing | None:
    models = [
        model for model in study.models if model.kind != "file" and study.values(model, study.main_metric)
    ]
    if len(models) < 2:
        return None
    canvas, styles = _canvas(study, (model.name for model in models), linestyle="none")
    (panel,) = canvas.panels
    for model in models:
        seconds = fmean(entry.seconds for entry in study.scores.entries[model.name].values())
        score = fmean(study.values(model, study.main_metric).values())
        panel.plot(max(seconds, 0.001), score, markersize=6.5, **styles[model.name])
    panel.set(xscale="log", xlabel="Seconds to train and predict", ylabel=study.title(study.main_metric))
    shortest, longest = panel.get_xlim()
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if longest < 300 * shortest else (1,)))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:,g}"))
    devices = sorted({trial.device for model in models for trial in study.chosen(model).values()})
    caption = (
        f"Means over each split's chosen trial, without the rest of the search, on: {', '.join(devices)}."
    )
    return canvas.finish("cost", "Score against training time", caption)
