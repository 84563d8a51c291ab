"""Splitters whose test patients a user chooses: by site, by time, by a file or by a second data set."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from visitbench.core.cohort import OUTSIDE, TIME, Cohort
from visitbench.core.errors import InputError
from visitbench.core.limits import SMALLEST_GROUP
from visitbench.core.split import Split
from visitbench.core.summary import Design, Step
from visitbench.core.words import counted
from visitbench.evaluation.grouping import as_texts
from visitbench.evaluation.splitters import Splits, Splitter

_MOST_SITES = 300


@dataclass(frozen=True, kw_only=True)
class BySite(Splitter):
    """The patients of each value of an attribute are tested in turn. The others only train."""

    attribute: str

    def split(self, cohort: Cohort) -> Splits:
        of_patient = as_texts(cohort.attribute(self.attribute)[cohort.first_examples])
        values, sizes = np.unique(of_patient[of_patient != ""], return_counts=True)
        names = values[sizes >= SMALLEST_GROUP].tolist()
        if not 2 <= len(names) <= _MOST_SITES:
            raise InputError(
                f"split.by: {self.attribute} has {counted(len(names), 'value')} with at least "
                f"{SMALLEST_GROUP} patients. It needs from 2 to {_MOST_SITES}."
            )
        tests = [(of_patient == name)[cohort.examples.patients] for name in names]
        splits = [self.held_out(self.places(cohort, at), ~test, test) for at, test in enumerate(tests)]
        tested = int(sizes[sizes >= SMALLEST_GROUP].sum())
        step = f"tested: their {self.attribute} is known, and shared by at least {SMALLEST_GROUP}"
        design = Design(
            caption=f"{len(names)} values of {self.attribute}, each tested in turn",
            methods=self.with_validation(
                f"The patients of each {self.attribute}, as of their first example, were tested in turn on "
                "models trained on all other patients."
            ),
            overlap=1 / (len(names) - 1),
            names=tuple(names),
            steps=(Step(name=step, unit="patients", count=tested, dropped=len(of_patient) - tested),),
        )
        return Splits(splits, design)


@dataclass(frozen=True, kw_only=True)
class _Fixed(Splitter):
    """One test set. Repeats differ in their seeds, and in the patients drawn for validation."""

    def repeated(self, cohort: Cohort, learning: np.ndarray, test: np.ndarray) -> list[Split]:
        return [self.held_out(self.places(cohort, at), learning, test) for at in range(self.repeats)]

    def design(
        self, tested: str, methods: str, steps: tuple[Step, ...] = (), caveats: tuple[str, ...] = ()
    ) -> Design:
        caption = f"{counted(self.repeats, 'seed')}, tested on {tested}"
        return Design(caption=caption, methods=methods, resamples_patients=True, steps=steps, caveats=caveats)


@dataclass(frozen=True, kw_only=True)
class AtTime(_Fixed):
    time: float
    shown: str

    def split(self, cohort: Cohort) -> Splits:
        later = cohort.attribute(TIME) >= self.time
        known_before = np.bincount(cohort.examples.patients, ~later)[cohort.examples.patients] > 0
        test, dropped = later & ~known_before, int((later & known_before).sum())
        if later.all():
            raise InputError(f"split.at: no example is before {self.shown}, so there is nothing to train on.")
        if not test.any():
            raise InputError(f"split.at: no patient's first example is from {self.shown} on.")
        step = f"before {self.shown}, or of a patient with no example before then"
        design = self.design(
            f"patients new from {self.shown} on",
            self.with_validation(
                f"Models were trained on examples before {self.shown}, and tested on those from then on of "
                "patients with no earlier example."
            ),
            (Step(name=step, unit="examples", count=len(later) - dropped, dropped=dropped),),
        )
        return Splits(self.repeated(cohort, ~later, test), design)


@dataclass(frozen=True, kw_only=True)
class Listed(_Fixed):
    roles: Mapping[str, str]
    """`train`, `valid` or `test`, by patient ID."""

    def split(self, cohort: Cohort) -> Splits:
        of_patient = np.array([self.roles.get(id_, "") for id_ in cohort.patient_ids.to_pylist()])
        roles = of_patient[cohort.examples.patients]
        unlisted = int((of_patient == "").sum())
        for role in ("train", "test"):
            if role not in of_patient:
                raise InputError(
                    f"split.file: none of its {role} patients is in the cohort. Do the IDs match?"
                )
        methods = "Patients were split as a given file listed them."
        if "valid" in of_patient and not self.choose_on_test:
            rows = (np.flatnonzero(roles == role) for role in ("train", "valid", "test"))
            splits = [Split(*rows)] * self.repeats
        else:
            splits = self.repeated(cohort, np.isin(roles, ["train", "valid"]), roles == "test")
            methods = self.with_validation(methods)
        listed = len(of_patient) - unlisted
        strangers = len(self.roles) - listed
        steps = (
            Step(name="of the cohort", unit="IDs in the split file", count=listed, dropped=strangers),
            Step(name="in the split file", unit="patients", count=listed, dropped=unlisted),
        )
        caveat = (
            f"Left out: {counted(unlisted, 'patient')} whom the split file does not list, and "
            f"{counted(strangers, 'ID')} of the file that the cohort does not have."
        )
        caveats = (caveat,) if unlisted or strangers else ()
        return Splits(splits, self.design("the patients that a file lists", methods, steps, caveats))


@dataclass(frozen=True, kw_only=True)
class OtherSource(_Fixed):
    def split(self, cohort: Cohort) -> Splits:
        test = cohort.attribute(OUTSIDE) == 1
        methods = "Models were trained on one data set, and tested on all of another in the same vocabulary."
        design = self.design("another data set", self.with_validation(methods))
        return Splits(self.repeated(cohort, ~test, test), design)
