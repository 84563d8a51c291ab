"""Attributes as inputs: each example gets the values that were known at its moment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from visitbench.core import limits
from visitbench.core.errors import InputError
from visitbench.core.records import Records
from visitbench.core.task import Task
from visitbench.core.windows import window

Categories = tuple[str, ...] | None


def as_arrow(column: pd.Series) -> pa.Array:
    if column.dtype == float:
        return pa.array(column.to_numpy())
    return pa.chunked_array(column.astype("str")).cast(pa.large_string()).combine_chunks()


def input_attributes(
    task: Task, records: Records, own: np.ndarray, names: Sequence[str]
) -> tuple[dict[str, Categories], dict[str, np.ndarray]]:
    """Each attribute's categories, and its value for each of the visits `own`."""
    categories, values, trained = {}, {}, records.trained
    latest = _latest_readable(task, records, own) if names else own
    for name in names:
        column = records.attribute(name)
        found = column.reindex(own if column.name in records.constant else latest)
        name = name if trained else str(column.name)
        categories[name] = trained.attributes[name] if trained else _categories(found)
        values[name] = _as_numbers(found, categories[name])
    return categories, values


def _latest_readable(task: Task, records: Records, own: np.ndarray) -> np.ndarray:
    """A visit's attributes date from its end. −1 for an example that may read none."""
    if task.reads_own:
        return own
    ends = np.full(len(records), -np.inf) if records.published else records.visits.end.to_numpy()
    ended = window(records, own, records.visits[task.moment].to_numpy()[own], ends, 1)
    latest = np.full(len(own), -1)
    latest[ended.lengths > 0] = ended.values
    return latest


def _categories(values: pd.Series) -> Categories:
    if values.dtype == float:
        return None
    texts = values.dropna().astype("str")
    if pd.to_numeric(texts, errors="coerce").notna().mean() > 0.5 and not texts.str.isdigit().all():
        raise InputError(
            f"The attribute '{values.name}' holds text among its numbers. Leave such cells empty."
        )
    limits.CATEGORIES.check(texts.nunique())
    return tuple(sorted(texts.unique()))


def _as_numbers(values: pd.Series, categories: Categories) -> np.ndarray:
    if categories is None:
        if values.dtype != float:
            raise InputError(
                f"The attribute '{values.name}' holds text, and the model was trained on numbers."
            )
        return values.to_numpy()
    places = {category.lower(): float(place) for place, category in enumerate(categories)}
    return values.astype("str").str.lower().map(places).to_numpy(float)
