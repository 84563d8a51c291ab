"""Scores with their intervals: a row for each group."""

from visitbench.report.figures.canvas import PALE, Canvas, Drawing, Style, model_styles, room_for, short
from visitbench.report.figures.scores import keep_possible
from visitbench.report.study import Study
from visitbench.report.tables.groups import group_samples
from visitbench.results.groups import score_groups

_MOST_GROUPS = 40


def groups_figure(study: Study) -> Drawing | None:
    found = list(score_groups(study.scores).patients)
    metric = study.shown_metrics[0]
    models = study.few
    places = found[:_MOST_GROUPS]
    if not (places and study.started):
        return None
    styles: dict[str, Style] = {
        name: style | {"linestyle": "none"} for name, style in model_styles(study).items()
    }
    titles = [short(f"{attribute}: {group}") for attribute, group in places]
    key = [(model.title, styles[model.name]) for model in models]
    canvas = Canvas(study, height=len(places) * (0.12 + 0.06 * len(models)), left=room_for(titles), key=key)
    (panel,) = canvas.panels
    means: list[float] = []
    for number, model in enumerate(models):
        points = [
            (row + 0.8 * ((number + 0.5) / len(models) - 0.5), interval.mean, interval.half_width or 0)
            for row, place in enumerate(places)
            if (samples := group_samples(study, model, place, metric))
            and (interval := study.scores.interval([*samples.values()]))
        ]
        if points:
            rows, own, halves = zip(*points, strict=True)
            panel.errorbar(own, rows, xerr=halves, elinewidth=1, markersize=3.5, **styles[model.name])
            means += own
    for row in range(1, len(places)):
        first = places[row][0] != places[row - 1][0]
        panel.axhline(row - 0.5, color="#9aa5b1" if first else PALE, linewidth=0.6)
    panel.set_yticks(range(len(places)), titles)
    panel.set(ylim=(len(places) - 0.5, -0.5), xlabel=short(study.title(metric)))
    panel.grid(False, axis="y")
    keep_possible(panel, means)
    cut = f" The first {len(places)} of {len(found)} groups." if len(places) < len(found) else ""
    return canvas.finish("groups", f"{study.title(metric)} by group", study.averaging + cut)
