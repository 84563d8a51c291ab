"""Who was studied: the patients and events of training, validation and test."""

from collections.abc import Iterator, Sequence

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.examples import Examples
from visitbench.core.limits import SMALLEST_GROUP
from visitbench.core.split import ROLES
from visitbench.core.words import plural
from visitbench.evaluation.grouping import categories
from visitbench.report.study import Study
from visitbench.report.table import MISSING, Cell, Column, Row, Table, number

SIDES = ("Training", "Validation", "Test")
_MOST_CATEGORIES = 12
_TOO_FEW = Cell(f"<{SMALLEST_GROUP}")


def _share(count: int, total: int, patients: int | None = None) -> Cell:
    """`patients` are those behind the count, if it is not of patients."""
    if total < SMALLEST_GROUP or 0 < (count if patients is None else patients) < SMALLEST_GROUP:
        return _TOO_FEW
    if 0 < total - count < SMALLEST_GROUP:
        return Cell(f">{total - SMALLEST_GROUP:,}")
    return Cell(f"{count:,} ({count / total:.1%})")


def _spread(values: np.ndarray) -> Cell:
    if len(known := values[~np.isnan(values)]) < SMALLEST_GROUP:
        return Cell(MISSING)
    return Cell("{:.4g} ({:.4g} to {:.4g})".format(*np.quantile(known, [0.5, 0.25, 0.75])))


def _pooled(masks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A rare value's name may identify its patients, so rare ones are pooled."""
    common = sorted(
        (name for name in masks if masks[name].sum() >= SMALLEST_GROUP), key=lambda name: -masks[name].sum()
    )
    kept = {name: mask for name, mask in masks.items() if name in common[:_MOST_CATEGORIES]}
    rest = [mask for name, mask in masks.items() if name not in kept]
    return kept | {"(others)": np.any(rest, axis=0)} if rest else kept


def _characteristics(name: str, values: np.ndarray, sides: Sequence[np.ndarray]) -> Iterator[Row]:
    """`values` are the patients', and `sides` lists the patients of each."""
    if values.dtype == float:
        masks = {"missing": np.isnan(values)} if np.isnan(values).any() else {}
        if np.isin(values[~np.isnan(values)], [0, 1]).all():
            masks = {"yes": values == 1} | masks
        else:
            yield Row([Cell(f"{name}, median (IQR)"), *(_spread(values[side]) for side in sides)], name)
    else:
        masks = _pooled(categories(values))
    for value, mask in masks.items():
        yield Row(
            [Cell(f"{name}: {value}"), *(_share(int(mask[side].sum()), len(side)) for side in sides)], name
        )


def _events(study: Study, sides: Sequence[Examples]) -> Iterator[Row]:
    def mean(title: str, counts: Sequence[np.ndarray]) -> Row:
        enough = [len(np.unique(side.patients)) >= SMALLEST_GROUP for side in sides]
        cells = (Cell(f"{own.mean():.2f}" if ok else MISSING) for own, ok in zip(counts, enough, strict=True))
        return Row([Cell(title), *cells], "events")

    yield mean(
        "Input visits per example", [side.history.lengths.clip(max=side.schema.max_history) for side in sides]
    )
    for stream in sides[0].codes:
        counts = [side.codes[stream].lengths[side.visits_with(stream).values] for side in sides]
        if all(map(len, counts)):
            yield mean(f"{stream.capitalize()} per input visit", counts)
    labels = sides[0].schema.labels
    if study.cohort.summary.objective == "sets" or len(labels) > _MOST_CATEGORIES:
        yield mean(f"True {plural(study.label)} per example", [side.known_targets.lengths for side in sides])
        return
    for column, label in enumerate(labels):
        true = [side.patients[side.truth()[:, column]] for side in sides]
        cells = (
            _share(len(own), len(side), len(np.unique(own))) for own, side in zip(true, sides, strict=True)
        )
        yield Row([Cell(f"Examples with {study.cohort.summary.names.get(label, label)}"), *cells], "events")


def side_sizes(cohort: Cohort, rows: np.ndarray) -> tuple[int, int]:
    """Patients and examples."""
    return len(np.unique(cohort.examples.patients[rows])), len(rows)


def population(study: Study) -> Table:
    cohort, split = study.scores.data, study.scores.split(0)
    sides = [cohort.examples.take(getattr(split, role)) for role in ROLES]
    patients = [np.unique(side.patients) for side in sides]
    rows = [
        Row([Cell("Patients"), *(number(len(own)) for own in patients)]),
        Row([Cell("Examples"), *(number(len(side)) for side in sides)]),
    ]
    for name in study.cohort.summary.attributes:
        rows += _characteristics(name, cohort.attribute(name)[cohort.first_examples], patients)
    notes = [
        f"Characteristics count each patient once, at their first example. Counts of under {SMALLEST_GROUP} "
        "patients are hidden, and rare values are pooled."
    ]
    columns = [Column("Characteristic", numeric=False), *map(Column, SIDES)]
    caption = f"{study.setting} The first split."
    rows += _events(study, sides)
    return Table(study.stem("population"), "Who was studied", caption, columns, rows, notes, study.caveats)
