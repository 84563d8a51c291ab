"""Visits in order, patient by patient."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.settings import Protocol
from visitbench_cohorts import limits
from visitbench_cohorts.ledger import Ledger


def in_order(visits: pd.DataFrame, protocol: Protocol = "clean") -> np.ndarray:
    """Positions sorted by patient, time and visit ID. The published protocol leaves time out."""
    ids = visits.visit
    number = ids.where(ids.str.fullmatch(r"-?[0-9]+")).astype("float64[pyarrow]")
    keys = {
        "patient": visits.patient,
        "time": visits.time,
        "number": number,
        "size": ids.str.len(),
        "id": ids,
    }
    if protocol == "published":
        del keys["time"]
    return pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy().astype(np.int64)


@dataclass(frozen=True)
class Timeline:
    visits: pd.DataFrame
    """Sorted by `in_order`."""

    def __len__(self) -> int:
        return len(self.visits)

    @cached_property
    def patients(self) -> np.ndarray:
        """Each visit's patient, numbered from 0."""
        return pd.factorize(self.visits.patient)[0].astype(np.int32)

    @cached_property
    def lengths(self) -> np.ndarray:
        """Each patient's number of visits."""
        lengths = np.bincount(self.patients)
        limits.VISITS.check(lengths.max(initial=0))
        return lengths

    @cached_property
    def starts(self) -> np.ndarray:
        """Each patient's first visit."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def earlier(self) -> np.ndarray:
        """How many of the patient's visits come before each visit."""
        return np.arange(len(self)) - self.starts[self.patients]

    def of_patients_with(self, visits: int, ledger: Ledger) -> np.ndarray:
        """Whether each visit's patient has at least this many."""
        enough = self.lengths >= visits
        name = f"with at least {visits} visit{'s' * (visits > 1)} (cohort.min_visits)"
        ledger.count(name, "patients", enough.sum(), len(enough))
        return enough[self.patients]

    def ids(self, column: str, visits: np.ndarray) -> pa.Array:
        return as_array(self.visits[column]).take(visits)


def as_array(column: pd.Series) -> pa.LargeStringArray:
    return pa.chunked_array(column.astype("str")).cast(pa.large_string()).combine_chunks()
