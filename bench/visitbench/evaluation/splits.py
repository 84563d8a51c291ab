"""Repeated 80/20 splits by patient."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.settings import Protocol

TEST_SHARE = 0.2
VALID_SHARE = 0.1
MIN_PATIENTS = 5


@dataclass(frozen=True)
class Split:
    """Rows of a cohort's examples."""

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray


def require_patients(count: int) -> None:
    if count < MIN_PATIENTS:
        raise InputError(
            f"Too few patients to split: the cohort has {count}, and an 80/20 split needs {MIN_PATIENTS}. "
            "`bench cohort` shows what each filter dropped."
        )


def make_split(cohort: Cohort, seed: int, repeat: int, protocol: Protocol = "clean") -> Split:
    """Order patients by a hash of their ID, so that no file order or library version can move them.

    Under the `published` protocol the test patients validate too, and notes have one split.
    """
    if protocol == "published" and cohort.schema.task == "notes":
        repeat = 0
    ids = cohort.patient_ids.to_pylist()
    require_patients(len(ids))
    draws = b"".join(blake2b(f"{seed}/{repeat}/{id_}".encode(), digest_size=8).digest() for id_ in ids)
    place = np.frombuffer(draws, ">u8").argsort().argsort()[cohort.examples.patients]
    tested = round(len(ids) * TEST_SHARE)
    test = np.flatnonzero(place < tested)
    if protocol == "published":
        return Split(np.flatnonzero(place >= tested), test, test)
    held = tested + max(1, round((len(ids) - tested) * VALID_SHARE))
    return Split(np.flatnonzero(place >= held), np.flatnonzero((place >= tested) & (place < held)), test)
