"""Scores with their intervals: of all models, and of ARCI's sweeps (its Figures 5 and 6)."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from visitbench.evaluation.intervals import mean_interval
from visitbench.report import metrics
from visitbench.report.figures.canvas import GREY, ROLE_COLOURS, Canvas, Drawing, Style, room_for, short
from visitbench.report.study import Study
from visitbench.sweep.records import ModelRecord

_ROW_HEIGHT = 0.21
_LOSSES = {"bce_weight": "BCE", "hinge_weight": "hinge loss", "contrast_weight": "contrastive loss"}
_SERIES = {"arci": "With the contrastive loss", "arci-no-contrast": "Without it"}


def _point(study: Study, model: ModelRecord, metric: str) -> tuple[float, float]:
    """The mean and the interval's half width. Matplotlib draws no NaN."""
    if not (values := study.values(model, metric)):
        return float("nan"), 0
    found = mean_interval([*values.values()], study.corrected)
    return found.mean, found.half_width or 0


def _possible(limits: tuple[float, float]) -> tuple[float, float]:
    """An interval from few splits can reach far beyond the scores that exist, and would squash the rest."""
    return max(limits[0], -0.02), min(limits[1], 1.02)


def _progress(study: Study, model: ModelRecord) -> str:
    finished, planned = len(study.values(model, study.main_metric)), study.cohort.splits
    return f" ({finished}/{planned})" if finished < planned else ""


def _dots(study: Study, models: Sequence[tuple[str, ModelRecord]], names: Sequence[str]) -> Canvas:
    """A row for each model and a panel for each metric."""
    titles = [short(title) + _progress(study, model) for title, model in models]
    canvas = Canvas(study, len(names), height=0.3 + _ROW_HEIGHT * len(models), left=room_for(titles), gap=0.3)
    colours, places = [ROLE_COLOURS[model.role] for _, model in models], range(len(models))
    for panel, metric in zip(canvas.panels, names, strict=True):
        points = [_point(study, model, metric) for _, model in models]
        lows, highs = ([mean + side * half for mean, half in points] for side in (-1, 1))
        panel.hlines(places, lows, highs, colors=colours, linewidth=1.4)
        panel.scatter([mean for mean, _ in points], places, 20, colours, zorder=3)
        _guides(panel, len(models))
        panel.set(xlim=_possible(panel.get_xlim()))
        panel.set(ylim=(len(models) - 0.4, -0.6), yticks=[], xlabel=metrics.title(metric))
    first = canvas.panels[0]
    for place, title in enumerate(titles):
        first.text(-0.03, place, title, transform=first.get_yaxis_transform(), ha="right", va="center")
    return canvas


def _guides(panel: Axes, rows: int) -> None:
    """Lines that lead the eye along each row; one artist draws far faster than a tick for each."""
    across = panel.get_yaxis_transform()
    panel.hlines(range(rows), 0, 1, "#f0f2f4", linewidth=0.6, transform=across, zorder=0)


def scores(study: Study) -> Drawing | None:
    if not study.scores:
        return None
    canvas, caption = _dots(study, [(m.title, m) for m in study.models], study.headline), study.averaging
    if control := study.best("control"):
        for panel, metric in zip(canvas.panels, study.headline, strict=True):
            panel.axvline(_point(study, control, metric)[0], color=GREY, linewidth=0.8, linestyle="--")
        caption += f" The dashed line is the best control, {control.title}."
    return canvas.finish("scores", "Scores with intervals", caption)


def _finished(study: Study, ids: Mapping[str, str]) -> list[ModelRecord]:
    return [model for model in study.cohort.models if model.id in ids and study.chosen(model)]


def heads(study: Study) -> Drawing | None:
    swept = [model for model in _finished(study, _SERIES) if list(model.variant) == ["heads"]]
    counts = sorted({model.variant["heads"] for model in swept})
    if len(counts) < 2:
        return None
    series = {id_: [m for m in swept if m.id == id_] for id_ in _SERIES if any(m.id == id_ for m in swept)}
    styles: dict[str, Style] = {
        id_: {"color": ROLE_COLOURS[models[0].role], "marker": "o" if id_ == "arci" else "s"}
        for id_, models in series.items()
    }
    canvas = Canvas(study, key=[(_SERIES[id_], style) for id_, style in styles.items()])
    (panel,) = canvas.panels
    for number, (id_, models) in enumerate(series.items()):
        models.sort(key=lambda model: model.variant["heads"])
        places = [model.variant["heads"] + 0.08 * (number - (len(series) - 1) / 2) for model in models]
        means, halves = zip(*(_point(study, model, "prauc") for model in models), strict=True)
        panel.errorbar(places, means, halves, capsize=2.5, **styles[id_])
        for model, place, mean in zip(models, places, means, strict=True):
            panel.text(place, mean, _progress(study, model), size=7, va="bottom")
    panel.set(xticks=counts, ylim=_possible(panel.get_ylim()), xlabel="Heads and intents", ylabel="PRAUC")
    return canvas.finish("heads", "The number of heads (ARCI's Figure 5)", study.averaging)


def losses(study: Study) -> Drawing | None:
    found: dict[str, ModelRecord] = {}
    for model in _finished(study, _SERIES):
        dropped = [name for key, name in _LOSSES.items() if model.config.get(key) == 0]
        if all(key in _LOSSES and value == 0 for key, value in model.variant.items()):
            found.setdefault(f"Without {' or '.join(dropped)}" if dropped else "All three losses", model)
    if len(found) < 2 or not any(model.variant for model in found.values()):
        return None
    canvas = _dots(study, sorted(found.items(), key=lambda item: item[0]), ["prauc"])
    return canvas.finish("losses", "Each loss dropped in turn (ARCI's Figure 6)", study.averaging)
