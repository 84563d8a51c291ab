"""ARCI's Figures 5 and 6: its scores by the number of heads, and without each loss."""

from collections.abc import Mapping

from visitbench.report.figures.canvas import ROLE_COLOURS, Canvas, Drawing, Style
from visitbench.report.figures.scores import dots, point, possible, progress
from visitbench.report.study import Study
from visitbench.store.records import Entrant

_LOSSES = {"bce_weight": "BCE", "hinge_weight": "hinge loss", "contrast_weight": "contrastive loss"}
_SERIES = {"arci": "With the contrastive loss", "arci-no-contrast": "Without it"}


def _finished(study: Study, ids: Mapping[str, str]) -> list[Entrant]:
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
        means, halves = zip(*(point(study, model, "prauc") for model in models), strict=True)
        panel.errorbar(places, means, halves, capsize=2.5, **styles[id_])
        for model, place, mean in zip(models, places, means, strict=True):
            panel.text(place, mean, progress(study, model), size=7, va="bottom")
    panel.set(xticks=counts, ylim=possible(panel.get_ylim()), xlabel="Heads and intents", ylabel="PRAUC")
    return canvas.finish("heads", "The number of heads (ARCI's Figure 5)", study.averaging)


def losses(study: Study) -> Drawing | None:
    found: dict[str, Entrant] = {}
    for model in _finished(study, _SERIES):
        dropped = [name for key, name in _LOSSES.items() if model.config.get(key) == 0]
        if all(key in _LOSSES and value == 0 for key, value in model.variant.items()):
            found.setdefault(f"Without {' or '.join(dropped)}" if dropped else "All three losses", model)
    if len(found) < 2 or not any(model.variant for model in found.values()):
        return None
    canvas = dots(study, sorted(found.items(), key=lambda item: item[0]), ["prauc"])
    return canvas.finish("losses", "Each loss dropped in turn (ARCI's Figure 6)", study.averaging)
