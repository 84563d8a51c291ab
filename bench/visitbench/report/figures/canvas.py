"""What all figures share: the style, the layout, the warnings at the foot and the files.

Layouts are computed, not solved: Matplotlib's layout engines would draw every figure twice more.
"""

import io
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from visitbench.core.words import code_point, one_line
from visitbench.report.caveats import figure_caveats
from visitbench.report.study import Study
from visitbench.store.records import Entrant, Role

Style = dict[str, Any]
"""Keywords of a line."""

INK, GREY, PALE = "#1f2933", "#7b8794", "#e4e7eb"
ROLE_COLOURS: dict[Role, str] = {
    "control": GREY,
    "baseline": "#0072b2",
    "user": "#009e73",
    "ablation": "#e69f00",
    "proposed": "#c8401e",
    "ensemble": INK,
}
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#5e3c99", "#8c6d31", "#c8401e")

_FONT, _DPI = "DejaVu Sans", 200
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.family": _FONT,
    "font.size": 8,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "axes.formatter.useoffset"], False),
    **{"axes.titlesize": 8.5, "axes.titley": 1.0, "axes.linewidth": 0.6, "axes.axisbelow": True},
    **{"axes.grid": True, "grid.color": PALE, "grid.linewidth": 0.6},
    **{"lines.linewidth": 1.2, "lines.markersize": 4.5, "legend.frameon": False, "legend.fontsize": 7.5},
}

# Inches.
_WIDTH, _TOP, _LINE, _LETTER = 7.0, 0.3, 0.15, 0.065
_LONGEST_NAME = 32
_FOOT_CHARACTERS = 135


@dataclass(frozen=True)
class Drawing:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    caveats: Sequence[str]
    png: bytes
    pdf: bytes


def styled() -> AbstractContextManager[None]:
    """Draw inside this, so that a user's matplotlibrc neither changes a figure nor is changed."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    return mpl.rc_context(defaults | _STYLE)


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(_FONT)).get_charmap())


def drawable(text: str) -> str:
    return "".join(c if ord(c) in _glyphs() else code_point(c) for c in one_line(text))


def short(name: str) -> str:
    """Long names lose their middle, since variants differ at the end."""
    name, half = drawable(name), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def room_for(names: Sequence[str]) -> float:
    return 0.25 + _LETTER * max(map(len, names))


def role_colour(study: Study, model: Entrant) -> str:
    """Ours and its ablations share one."""
    return ROLE_COLOURS["proposed" if model in study.ours else model.role]


def model_styles(study: Study) -> dict[str, Style]:
    """A colour, line and marker for each main model, the same in all of a cohort's figures."""
    others = zip(cycle(PALETTE[:-1]), cycle("osD^vP"), strict=False)
    markers, styles = cycle("Xp<>"), {}
    for model in study.models:
        if model.role in ("baseline", "user"):
            colour, marker = next(others)
        else:
            colour = ROLE_COLOURS["proposed" if model.role == "ablation" else model.role]
            marker = "o" if model.role == "proposed" else next(markers)
        line = {"control": ":", "ablation": "--"}.get(model.role, "-")
        width = 2.0 if model.role == "proposed" else 1.0
        styles[model.name] = {"color": colour, "marker": marker, "linestyle": line, "linewidth": width}
    return styles


class Canvas:
    """Equal panels in rows, over an optional key and the caveats that must travel with them."""

    def __init__(
        self,
        study: Study,
        panels: int = 1,
        *,
        height: float = 2.3,
        across: int = 3,
        left: float = 0.7,
        right: float = 0.15,
        gap: float = 0.7,
        below: float = 0.5,
        key: Sequence[tuple[str, Style]] = (),
    ) -> None:
        self._study = study
        foot = textwrap.wrap(
            drawable(" ".join(figure_caveats(study.results, study.cohort))), _FOOT_CHARACTERS
        )
        names = [short(name) for name, _ in key]
        key_columns = int(_WIDTH / (0.35 + room_for(names))) if key else 1
        foot_height = 0.1 + 0.12 * len(foot)
        key_height = 0.1 + _LINE * ceil(len(key) / key_columns) if key else 0
        across, pitch = min(across, panels), _TOP + height + below
        total = ceil(panels / across) * pitch + key_height + foot_height
        width = (_WIDTH - left - right - gap * (across - 1)) / across

        self.figure = Figure((_WIDTH, total), _DPI)
        self.panels: list[Axes] = []
        for row, column in (divmod(number, across) for number in range(panels)):
            x, y = left + column * (width + gap), total - row * pitch - _TOP - height
            panel = self.figure.add_axes((x / _WIDTH, y / total, width / _WIDTH, height / total))
            panel.xaxis.set_major_locator(MaxNLocator(6 if across < 3 else 5, steps=[1, 2, 5, 10]))
            panel.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
            panel.xaxis.set_label_coords(0.5, -0.27 / height)
            panel.yaxis.set_label_coords(-0.48 / width, 0.5)
            self.panels.append(panel)
        if key:
            handles = [Line2D([], [], **style) for _, style in key]
            place: dict[str, Any] = {
                "loc": "upper center",
                "bbox_to_anchor": (0.5, (foot_height + key_height) / total),
            }
            self.figure.legend(handles, names, ncols=key_columns, borderaxespad=0, labelspacing=0.4, **place)
        self.figure.text(0.015, 0.06 / total, "\n".join(foot), size=6.5, color="#52606d", va="bottom")

    def finish(self, kind: str, title: str, caption: str) -> Drawing:
        png, pdf, study = io.BytesIO(), io.BytesIO(), self._study
        self.figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        self.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        caption = f"{caption} {study.setting}"
        return Drawing(study.stem(kind), title, caption, study.caveats, png.getvalue(), pdf.getvalue())
