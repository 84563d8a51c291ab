"""ARCI's Figure 7: where its visits, drugs and temporal paths go in a diagram. Lengths are in pixels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from visitbench.core.explanation import TemporalPaths

_ROW, _HEADING, _BOX, _GAP, _MARGIN = 18, 34, 220, 62, 6


class Drug(NamedTuple):
    label: str
    y: float


class VisitBox(NamedTuple):
    x: float
    weight: float
    drugs: list[Drug]


class Link(NamedTuple):
    curve: str
    """An SVG path."""
    weight: float
    strength: float
    """Its weight over the heaviest between the same two visits."""
    description: str
    strongest: bool


class Intent(NamedTuple):
    links: list[Link]
    strongest: list[int]
    """The strongest path: a drug of each visit."""


class Diagram(NamedTuple):
    width: float
    height: float
    box: float
    visits: list[VisitBox]
    intents: list[Intent]


def strongest_path(attention: Sequence[np.ndarray]) -> list[int]:
    """The drug of each visit on the path with the largest product of weights; steps are (drugs, earlier)."""
    best, sources = np.ones(attention[0].shape[1]), []
    for step in attention:
        products = step * best
        best = products.max(axis=1)
        sources.append(products.argmax(axis=1))
    path = [int(best.argmax())]
    for source in reversed(sources):
        path.append(int(source[path[-1]]))
    return path[::-1]


def lay_out(paths: TemporalPaths, names: Mapping[str, str]) -> Diagram:
    rows = max(map(len, paths.visits))
    visits = []
    for number, (drugs, weight) in enumerate(zip(paths.visits, paths.visit_weights, strict=True)):
        top = _HEADING + _ROW * (rows - len(drugs) + 1) / 2
        placed = [_drug(drug, names, top + _ROW * place) for place, drug in enumerate(drugs)]
        visits.append(VisitBox(1 + number * (_BOX + _GAP), float(weight), placed))
    intents = []
    for attention in zip(*paths.attention, strict=True):
        strongest = strongest_path(attention)
        links = sorted(_links(visits, attention, strongest), key=lambda link: (link.strongest, link.weight))
        intents.append(Intent(links, strongest))
    width, height = visits[-1].x + _BOX + 1, _HEADING + _ROW * rows + _MARGIN
    return Diagram(width, height, _BOX, visits, intents or [Intent([], [])])


def _drug(code: str, names: Mapping[str, str], y: float) -> Drug:
    name = names.get(code, code)
    return Drug(code if name == code else f"{code} {name}", y)


def _links(
    visits: Sequence[VisitBox], attention: Sequence[np.ndarray], strongest: list[int]
) -> Iterator[Link]:
    """Each drug's heaviest link and the strongest path: all 900 links between two long visits are a blur."""
    for number, step in enumerate(attention):
        before, after = visits[number : number + 2]
        on_path = strongest[number + 1], strongest[number]
        for drug, source in sorted({*enumerate(step.argmax(axis=1).tolist()), on_path}):
            start = before.drugs[source]
            end = after.drugs[drug]
            weight = float(step[drug, source])
            left, middle = before.x + _BOX, after.x - _GAP / 2
            curve = f"M{left:g} {start.y:g}C{middle:g} {start.y:g} {middle:g} {end.y:g} {after.x:g} {end.y:g}"
            description = f"{start.label} → {end.label}"
            yield Link(curve, weight, weight / float(step.max()), description, (drug, source) == on_path)
