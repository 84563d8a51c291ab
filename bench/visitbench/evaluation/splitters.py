"""Splitters: rows for training, validation and test, with their caption and their way to intervals."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple, Protocol

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.split import Split
from visitbench.core.summary import Design
from visitbench.core.words import counted

TEST_SHARE = 0.2
VALID_SHARE = 0.1
MIN_PATIENTS = 5
_RATIO = f"{100 * (1 - TEST_SHARE):.0f}/{100 * TEST_SHARE:.0f}"
HELD_OUT = "A tenth of the training patients were held out for validation."


class Splits(NamedTuple):
    splits: list[Split]
    design: Design


class Splitter(Protocol):
    def split(self, cohort: Cohort) -> Splits: ...


def drawn_places(cohort: Cohort, seed: int, repeat: int) -> np.ndarray:
    """Each patient's place in an order by a hash of their ID, which no file order or library can move."""
    ids = cohort.patient_ids.to_pylist()
    draws = b"".join(blake2b(f"{seed}/{repeat}/{id_}".encode(), digest_size=8).digest() for id_ in ids)
    return np.frombuffer(draws, ">u8").argsort().argsort()


def held_out(
    cohort: Cohort, places: np.ndarray, learning: np.ndarray, test: np.ndarray, choose_on_test: bool
) -> Split:
    """Of the examples that may be learned from, those of the first tenth of the patients validate."""
    if choose_on_test:
        return Split(np.flatnonzero(learning), np.flatnonzero(test), np.flatnonzero(test))
    place = places[cohort.examples.patients]
    learners = np.unique(place[learning])
    valid = learning & (place <= learners[max(1, round(len(learners) * VALID_SHARE)) - 1])
    return Split(np.flatnonzero(learning & ~valid), np.flatnonzero(valid), np.flatnonzero(test))


@dataclass(frozen=True)
class RandomSplits:
    """A random fifth of the patients is tested, afresh in each repeat."""

    repeats: int = 1
    seed: int = 0
    choose_on_test: bool = False
    """As the published protocol does: the test patients validate too."""
    one_split: bool = False
    """Only the models' seeds change between repeats, as in the DSLAM paper."""

    def draw(self, cohort: Cohort, repeat: int = 0) -> Split:
        if (patients := len(cohort.patient_ids)) < MIN_PATIENTS:
            raise InputError(
                f"Too few patients to split: the cohort has {patients}, and an {_RATIO} split needs "
                f"{MIN_PATIENTS}. `bench cohort` shows what each filter dropped."
            )
        places = drawn_places(cohort, self.seed, 0 if self.one_split else repeat)
        test = places[cohort.examples.patients] < round(patients * TEST_SHARE)
        return held_out(cohort, places, ~test, test, self.choose_on_test)

    def split(self, cohort: Cohort) -> Splits:
        return Splits([self.draw(cohort, repeat) for repeat in range(self.repeats)], self.design)

    @property
    def design(self) -> Design:
        drawn = 1 if self.one_split else self.repeats
        caption = f"{counted(drawn, f'random {_RATIO} split')} by patient"
        times = "once" if drawn == 1 else f"{drawn} times"
        methods = (
            f"Patients were split at random, {_RATIO} for training and testing, {times} (seed {self.seed})."
        )
        return Design(
            caption=f"{counted(self.repeats, 'seed')} on {caption}" if self.one_split else caption,
            methods=methods if self.choose_on_test else f"{methods} {HELD_OUT}",
            overlap=0 if self.one_split else TEST_SHARE / (1 - TEST_SHARE),
        )
