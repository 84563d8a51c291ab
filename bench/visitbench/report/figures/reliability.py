"""Do scores mean what they say? The share of true labels at each level of score."""

from visitbench.core.limits import SMALLEST_GROUP
from visitbench.report.figures.canvas import GREY, Canvas, Drawing, model_styles
from visitbench.report.study import Study
from visitbench.results.reliability import reliability


def reliability_figure(study: Study) -> Drawing | None:
    models = [model for model in study.few if study.scores.entries[model.name]]
    curves = {model.name: reliability(study.scores.entries[model.name].values()) for model in models}
    if not any(len(scores) for scores, _ in curves.values()):
        return None
    styles = model_styles(study)
    canvas = Canvas(study, height=2.8, left=2.1, right=2.1, key=[(m.title, styles[m.name]) for m in models])
    (panel,) = canvas.panels
    top = min(1, 1.1 * max(value for curve in curves.values() for side in curve for value in side))
    panel.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    for name, (scores, true) in curves.items():
        panel.plot(scores, true, clip_on=False, **styles[name])
    panel.set(xlim=(0, top), ylim=(0, top), xlabel="Mean score", ylabel="Share that is true")
    caption = (
        "Test predictions in ten equal ranges of score, pooled over splits. A calibrated model lies on the "
        f"diagonal. Ranges that under {SMALLEST_GROUP} of a split's patients fall in are left out."
    )
    return canvas.finish("reliability", "Reliability", caption)
