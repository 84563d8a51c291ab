"""Groups to score apart: of examples, by an attribute or their history, or of labels."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.examples import Examples
from visitbench.core.records import plain_name
from visitbench.core.split import Split

HISTORY, FREQUENCY, REPEATS = "history", "frequency", "repeats"
_MOST_UNBANDED = 6


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    examples: np.ndarray
    """A mask over a split's test examples."""
    labels: Callable[[Examples], np.ndarray] | None = None
    """For a group of labels: a mask that broadcasts to (examples, labels)."""


@dataclass(frozen=True)
class Grouping:
    """Such as `sex`, or `age[18,65]` with the values at which bands begin."""

    name: str
    edges: tuple[float, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Grouping":
        match = re.fullmatch(r"(.+?)\s*\[(.*)\]", text)
        try:
            return cls(match[1], tuple(sorted({*map(float, match[2].split(","))}))) if match else cls(text)
        except ValueError:
            raise InputError(
                f"'{text}': bands are written with the numbers that begin them, as age[18,65]."
            ) from None

    def on(self, cohort: Cohort) -> "Grouping | None":
        """With the cohort's spelling of its name; None if the cohort cannot be grouped so."""
        names = {plain_name(name): name for name in groupings_of(cohort)}
        if (name := names.get(plain_name(self.name))) is None:
            return None
        if (
            self.edges
            and name != HISTORY
            and (name not in cohort.facts or cohort.attribute(name).dtype != float)
        ):
            raise InputError(f"{name} does not hold numbers, so it has no bands.")
        return Grouping(name, self.edges)

    def groups(self, cohort: Cohort, split: Split) -> list[Group]:
        examples = cohort.examples
        if self.name in cohort.facts:
            values = cohort.attribute(self.name)
        elif self.name == HISTORY:
            values = examples.history.lengths.clip(max=examples.schema.max_history).astype(float)
        else:
            return list(_of_labels(self.name, examples.reading(()), split))
        return [Group(name, mask[split.test]) for name, mask in categories(values, self.edges).items()]


def groupings_of(cohort: Cohort) -> list[str]:
    names, schema = [HISTORY], cohort.schema
    if schema.objective == "sets":
        names += [FREQUENCY, REPEATS] if schema.repeats else [FREQUENCY]
    return names + [name for name in cohort.facts if " " not in name]


def as_texts(values: np.ndarray) -> np.ndarray:
    """Empty where a value is missing."""
    if values.dtype != float:
        return np.array([value or "" for value in values], str)
    distinct, places = np.unique(values, return_inverse=True)
    return np.array(["" if np.isnan(value) else f"{value:.15g}" for value in distinct])[places]


def categories(values: np.ndarray, edges: tuple[float, ...] = ()) -> dict[str, np.ndarray]:
    """A mask for each value, or for each band of a number with many values. Missing values come last."""
    if values.dtype != float:
        texts = as_texts(values)
        found = {str(name): texts == name for name in np.unique(texts) if name}
        missing = texts == ""
    else:
        missing = np.isnan(values)
        distinct = np.unique(values[~missing])
        if edges or len(distinct) > _MOST_UNBANDED:
            found = _bands(values, edges or _quartiles(values[~missing]), whole=not (distinct % 1).any())
        else:
            found = {f"{value:.15g}": values == value for value in distinct}
    return found | {"(missing)": missing} if missing.any() else found


def _quartiles(values: np.ndarray) -> tuple[float, ...]:
    """Where one value is most of them, the band above it is kept."""
    above = values[values > values.min()]
    edges = {*np.quantile(values, [0.25, 0.5, 0.75], method="higher")} - {values.min()}
    return tuple(sorted({float(f"{edge:.4g}") for edge in edges or [above.min()]}))


def _bands(values: np.ndarray, edges: tuple[float, ...], whole: bool) -> dict[str, np.ndarray]:
    bands = {f"under {edges[0]:g}": values < edges[0]}
    for low, high in pairwise(edges):
        name = f"{low:g} to under {high:g}"
        if whole and high % 1 == 0:
            name = f"{low:g} to {high - 1:g}" if low < high - 1 else f"{low:g}"
        bands[name] = (values >= low) & (values < high)
    return bands | {f"{edges[-1]:g} and over": values >= edges[-1]}


def _of_labels(kind: str, examples: Examples, split: Split) -> Iterator[Group]:
    """Each holds the test examples that have a true label in it."""
    count = len(examples.schema.labels)
    masks: dict[str, Callable[[Examples], np.ndarray]] = {}
    if kind == REPEATS:
        masks["repeated"] = lambda some: some.seen.multi_hot(count)
        masks["new"] = lambda some: ~some.seen.multi_hot(count)
    else:
        order = np.argsort(-examples.take(split.train).label_counts(), kind="stable")
        for name, third in zip(("common", "middle", "rare"), np.array_split(order, 3), strict=True):
            masks[name] = _always(np.isin(np.arange(count), third))
    for name, mask in masks.items():
        blocks = examples.take(split.test).blocks()
        yield Group(name, np.concatenate([(some.truth() & mask(some)).any(axis=1) for some in blocks]), mask)


def _always(mask: np.ndarray) -> Callable[[Examples], np.ndarray]:
    return lambda examples: mask
