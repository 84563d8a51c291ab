"""Scores with their intervals: a row for each model."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from visitbench.report.figures.canvas import GREY, Canvas, Drawing, role_colour, room_for, short
from visitbench.report.study import Study
from visitbench.store.records import Entrant

_ROW_HEIGHT = 0.21


def point(study: Study, model: Entrant, metric: str) -> tuple[float, float]:
    """The mean and the interval's half width. Matplotlib draws no NaN."""
    if not (values := study.samples(model, metric)):
        return float("nan"), 0
    found = study.scores.interval([*values.values()])
    return found.mean, found.half_width or 0


def possible(limits: tuple[float, float]) -> tuple[float, float]:
    """An interval from few splits can reach far beyond the scores that exist, and would squash the rest."""
    return max(limits[0], -0.02), min(limits[1], 1.02)


def keep_possible(panel: Axes, means: Sequence[float]) -> None:
    """A user's metric, or the size of a set, may lie anywhere."""
    if not any(mean < 0 or mean > 1 for mean in means):
        panel.set(xlim=possible(panel.get_xlim()))


def progress(study: Study, model: Entrant) -> str:
    finished, planned = len(study.values(model, study.main_metric)), study.cohort.splits
    return f" ({finished}/{planned})" if finished < planned else ""


def dots(study: Study, models: Sequence[tuple[str, Entrant]], names: Sequence[str]) -> Canvas:
    """A row for each model and a panel for each metric."""
    titles = [short(title) + progress(study, model) for title, model in models]
    canvas = Canvas(study, len(names), height=0.3 + _ROW_HEIGHT * len(models), left=room_for(titles), gap=0.3)
    colours = [role_colour(study, model) for _, model in models]
    places = range(len(models))
    for panel, metric in zip(canvas.panels, names, strict=True):
        points = [point(study, model, metric) for _, model in models]
        lows, highs = ([mean + side * half for mean, half in points] for side in (-1, 1))
        panel.hlines(places, lows, highs, colors=colours, linewidth=1.4)
        panel.scatter([mean for mean, _ in points], places, 20, colours, zorder=3)
        _guides(panel, len(models))
        keep_possible(panel, [mean for mean, _ in points])
        panel.set(ylim=(len(models) - 0.4, -0.6), yticks=[], xlabel=short(study.title(metric)))
    first = canvas.panels[0]
    for place, title in enumerate(titles):
        first.text(-0.03, place, title, transform=first.get_yaxis_transform(), ha="right", va="center")
    return canvas


def _guides(panel: Axes, rows: int) -> None:
    """Lines that lead the eye along each row; one artist draws far faster than a tick for each."""
    across = panel.get_yaxis_transform()
    panel.hlines(range(rows), 0, 1, "#f0f2f4", linewidth=0.6, transform=across, zorder=0)


def scores(study: Study) -> Drawing | None:
    if not study.started:
        return None
    canvas = dots(study, [(m.title, m) for m in study.models], study.headline)
    caption = study.averaging
    if control := study.best("control"):
        for panel, metric in zip(canvas.panels, study.headline, strict=True):
            panel.axvline(point(study, control, metric)[0], color=GREY, linewidth=0.8, linestyle="--")
        caption += f" The dashed line is the best control, {control.title}."
    return canvas.finish("scores", "Scores with intervals", caption)
