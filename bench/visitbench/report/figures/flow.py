"""From the data's rows to the training, validation and test patients, as a flow diagram."""

import textwrap

from matplotlib.axes import Axes

from visitbench.core.split import ROLES
from visitbench.core.summary import Step
from visitbench.core.words import counted
from visitbench.report.figures.canvas import GREY, INK, Canvas, Drawing, drawable
from visitbench.report.study import Study
from visitbench.report.tables.population import SIDES, side_sizes

_PITCH = 0.48
_MIDDLE, _ASIDE = 0.36, 0.85


def _box(panel: Axes, x: float, row: float, text: str, fill: str = "white") -> None:
    frame = {"boxstyle": "round,pad=0.4", "facecolor": fill, "edgecolor": GREY, "linewidth": 0.7}
    lines = "\n".join(textwrap.fill(drawable(line), 62) for line in text.splitlines())
    panel.text(x, row, lines, ha="center", va="center", size=7.5, color=INK, bbox=frame)


def _line(panel: Axes, xs: list[float], rows: list[float]) -> None:
    panel.plot(xs, rows, color=GREY, linewidth=0.8, zorder=1)


def _steps(study: Study) -> list[Step]:
    """Those that start a count or drop something."""
    steps = (*study.cohort.summary.steps, *study.cohort.design.steps)
    return [step for step in steps if step.dropped or step.name == "in the data"]


def flow(study: Study) -> Drawing:
    steps, split = _steps(study), study.scores.split(0)
    canvas = Canvas(study, height=_PITCH * (len(steps) + 1.4), left=0.15, below=0.05)
    (panel,) = canvas.panels
    panel.set(xlim=(0, 1), ylim=(len(steps) + 0.9, -0.5))
    panel.set_axis_off()
    _line(panel, [_MIDDLE] * 2, [0, len(steps) - 0.35])
    for row, step in enumerate(steps):
        _box(panel, _MIDDLE, row, f"{step.count:,} {step.unit} {step.name}")
        if step.dropped:
            between = max(row - 0.5, 0)
            _line(panel, [_MIDDLE, _ASIDE], [between, between])
            _box(panel, _ASIDE, between, f"{step.dropped:,} {step.unit} dropped", "#f5f7f9")
    for place, (role, side) in enumerate(zip(ROLES, SIDES, strict=True)):
        patients, examples = side_sizes(study.scores.data, getattr(split, role))
        x, fork = _MIDDLE + 0.24 * (place - 1), len(steps) - 0.35
        _line(panel, [_MIDDLE, x, x], [fork, fork, fork + 0.7])
        _box(
            panel,
            x,
            fork + 0.7,
            f"{side}\n{counted(patients, 'patient')}\n{counted(examples, 'example')}",
            "#e8f1f8",
        )
    return canvas.finish("flow", "From the data to the split", "The last row is the first split.")
