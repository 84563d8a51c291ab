"""Invented records with every stream, some attributes and overlapping visits, for checking a task."""

import numpy as np
import pandas as pd

from visitbench.core.events import Events
from visitbench.core.names import DIAGNOSES, DRUGS, NOTE_LABELS, NOTES, PROCEDURES
from visitbench.core.ragged import Ragged
from visitbench.core.records import DAY, Records

_VOCABULARIES = {
    DRUGS: [f"{group}0{number}A" for group in "ABCJN" for number in range(1, 7)],
    DIAGNOSES: [
        f"ICD10:{group}{number}{detail}" for group in "EIJ" for number in range(10, 15) for detail in "09"
    ],
    PROCEDURES: [f"ICD9:{number}" for number in range(3890, 3900)],
    NOTE_LABELS: ["acute", "chronic", "mixed"],
}


def records(patients: int = 200, seed: int = 0) -> Records:
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(patients), rng.integers(1, 7, patients))
    count = len(owners)
    starts = (
        pd.Series(rng.integers(1, 60, count)).groupby(owners).cumsum().to_numpy() + 15_000 + 3 * owners
    ) * float(DAY)
    stays = rng.integers(0, 25, count) * DAY
    ids = {
        "patient": [f"p{owner:04}" for owner in owners],
        "visit": [f"v{number}" for number in range(count)],
    }

    def events(vocabulary: list[str]) -> Events:
        visits = np.repeat(np.arange(count), rng.integers(0, 9, count))
        times = starts[visits] + rng.random(len(visits)) * stays[visits]
        return Events.of(
            vocabulary, [(visits, rng.integers(len(vocabulary), size=len(visits)), times)], count
        )

    streams = {name: events(vocabulary) for name, vocabulary in _VOCABULARIES.items()}
    times = np.column_stack([starts, starts + stays]).ravel()
    streams[NOTES] = Events((), Ragged.from_lengths(np.full(count, 2), np.arange(2 * count)), times)
    attributes = {
        name: (rng.random(count) < 0.2).astype(float) for name in ("died", "hospitalised", "emergency")
    }
    attributes |= {
        "age": rng.integers(18, 90, count).astype(float),
        "sex": rng.choice(["female", "male"], patients)[owners],
    }
    return Records(
        visits=pd.DataFrame({**ids, "start": starts, "end": starts + stays}),
        streams=streams,
        attributes=pd.DataFrame(attributes),
        constant=frozenset({"sex"}),
        texts=pd.Series([f"note {number}" for number in range(2 * count)], dtype="str"),
        dated=True,
    )
