"""Splitters: rows for training, validation and test, with their caption and their way to intervals."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.split import Split
from visitbench.core.summary import Design
from visitbench.core.words import counted
from visitbench.evaluation.copies import stand_ins

TEST_SHARE = 0.2
VALID_SHARE = 0.1
MIN_PATIENTS = 5
_RATIO = f"{100 * (1 - TEST_SHARE):.0f}/{100 * TEST_SHARE:.0f}"


class Splits(NamedTuple):
    splits: list[Split]
    design: Design


@dataclass(frozen=True)
class Splitter(ABC):
    repeats: int = 1
    seed: int = 0
    choose_on_test: bool = False
    """As the published protocol does: the test patients validate too."""
    joins_copies: bool = True
    """Whether patients whose notes are all identical are drawn together."""

    @abstractmethod
    def split(self, cohort: Cohort) -> Splits: ...

    def places(self, cohort: Cohort, repeat: int) -> np.ndarray:
        """Each example's patient's place in an order by a hash of their ID, which no file order can move."""
        ids = stand_ins(cohort) if self.joins_copies else cohort.patient_ids.to_pylist()
        hashes = (blake2b(f"{self.seed}/{repeat}/{id_}".encode(), digest_size=8).digest() for id_ in ids)
        draws = np.frombuffer(b"".join(hashes), ">u8")
        return np.sort(draws).searchsorted(draws)[cohort.examples.patients]

    def held_out(self, places: np.ndarray, learning: np.ndarray, test: np.ndarray) -> Split:
        """Of the examples that may be learned from, those of the first tenth of the patients validate."""
        learners = np.unique(places[learning])
        if len(learners) < 2:
            raise InputError("The split leaves fewer than two different patients to train and validate on.")
        if self.choose_on_test:
            return Split(np.flatnonzero(learning), np.flatnonzero(test), np.flatnonzero(test))
        valid = learning & (places <= learners[max(1, round(len(learners) * VALID_SHARE)) - 1])
        return Split(np.flatnonzero(learning & ~valid), np.flatnonzero(valid), np.flatnonzero(test))

    def with_validation(self, methods: str) -> str:
        held_out = "A tenth of the training patients were held out for validation."
        return methods if self.choose_on_test else f"{methods} {held_out}"


@dataclass(frozen=True)
class RandomSplits(Splitter):
    """A random fifth of the patients is tested, afresh in each repeat."""

    one_split: bool = False
    """Only the models' seeds change between repeats, as in the DSLAM paper."""

    def draw(self, cohort: Cohort, repeat: int = 0) -> Split:
        if (patients := len(cohort.patient_ids)) < MIN_PATIENTS:
            raise InputError(
                f"Too few patients to split: the cohort has {patients}, and an {_RATIO} split needs "
                f"{MIN_PATIENTS}. `bench cohort` shows what each filter dropped."
            )
        places = self.places(cohort, 0 if self.one_split else repeat)
        test = places < round(patients * TEST_SHARE)
        return self.held_out(places, ~test, test)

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
            methods=self.with_validation(methods),
            overlap=0 if self.one_split else TEST_SHARE / (1 - TEST_SHARE),
        )
