from dataclasses import replace

import numpy as np
import pytest

from visitbench.contract.subjects import task_verdicts
from visitbench.core.events import Events
from visitbench.core.task import TASKS, Cases, Task


class Honest(Task):
    objective = "binary"

    def build(self, records):
        return Cases(records.earlier > 0, Events.flags("died", records.attribute("died") == 1))


class ReadsAhead(Honest):
    """Gives each visit the diagnoses of the next."""

    def build(self, records):
        events, later = records.streams["diagnoses"], np.roll(np.arange(len(records)), -1)
        codes = events.codes.take(later)
        ahead = Events(events.vocabulary, codes, np.full(len(codes.values), -np.inf))
        return replace(super().build(records), streams={"diagnoses": ahead})


class CopiesTheAnswer(Honest):
    def build(self, records):
        records.attributes["age"] = records.attributes.died.shift(-1)
        return super().build(records)


def problems(name):
    return [verdict.problem for verdict in task_verdicts(name, {}, (), None, print) if verdict.problem]


@pytest.mark.parametrize("name", [*TASKS, f"{__name__}:Honest"])
def test_a_sound_task_passes(name):
    assert problems(name) == []


@pytest.mark.parametrize(("name", "moved"), [("ReadsAhead", "diagnoses"), ("CopiesTheAnswer", "age")])
def test_a_task_that_shows_the_future_fails(name, moved):
    assert problems(f"{__name__}:{name}") == [
        f"An example's inputs change with what it may not read: {moved}."
    ]
