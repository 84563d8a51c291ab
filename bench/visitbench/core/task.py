"""The task contract: which visits are examples, and what their targets are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, get_args

import numpy as np

from visitbench.core.errors import InputError, unknown
from visitbench.core.events import Events
from visitbench.core.loading import annotation_of, load_class
from visitbench.core.names import NOTE_LABELS, STREAMS, ObjectiveName, Protocol
from visitbench.core.records import Records
from visitbench.core.settings import CodeSettings, TaskSettings

if TYPE_CHECKING:
    import pandas as pd

_BUILT_IN = ("prescriptions", "notes", "medications", "diagnoses", "outcome", "readmission")
TASKS = {name: f"visitbench_cohorts.tasks.{name}:{name.title()}Task" for name in _BUILT_IN}


@dataclass(frozen=True)
class Cases:
    """What a task makes of the records. Each member has a row for every visit."""

    examples: np.ndarray
    """Whether the visit is an example."""
    targets: Events
    """Its true labels."""
    scored: np.ndarray | None = None
    """For new patients, further visits to score although their targets are not known."""
    had: Events | None = None
    """The labels as the patient had them, from which `examples.seen` is made."""
    repeats: bool = False
    """Whether a target may hold a label that the patient has had. If not, those are barred."""
    streams: Mapping[str, Events] = field(default_factory=dict)
    """Streams that models read in place of the records' own."""
    texts: pd.Series | None = None
    """Texts that models read in place of the records' own."""


class Task(ABC):
    """Subclass this. The harness gives each example its inputs, and leaves out all that comes too late."""

    version: ClassVar[int] = 1
    """Raise it when the task's meaning changes. The methods paragraph names it."""
    objective: ClassVar[ObjectiveName]
    streams: ClassVar[tuple[str, ...]] = ()
    """The streams that `build` needs."""
    inputs: ClassVar[tuple[str, ...] | None] = None
    """The default of `cohort.inputs`; None for the code streams that are present."""
    moment: ClassVar[Literal["start", "end"]] = "start"
    """The moment of prediction, in the example's own visit. Earlier visits' events after it are cut."""
    reads_own: ClassVar[tuple[str, ...]] = ()
    """The streams of the example's own visit that are inputs."""
    skips_empty: ClassVar[bool] = False
    """Leave visits with nothing to read out of histories."""
    forgets_in_blocks: ClassVar[bool] = False
    """A full history of 64 visits or more loses its oldest quarter at once, so examples share beginnings."""
    label: ClassVar[str] = "label"
    """What one label is, for tables."""
    drug_labels: ClassVar[bool] = False
    """Whether the labels are codes of the stream of drugs, which brings interactions and molecules."""
    published: ClassVar[tuple[Literal["id order", "one split", "stop-words"], ...]] = ()
    """The shortcuts of this task's paper, which the published protocol takes."""
    settings: TaskSettings
    """Its annotation names the class of the task's settings; by default `CodeSettings`."""

    def __init__(self, settings: TaskSettings) -> None:
        self.settings = settings

    @abstractmethod
    def build(self, records: Records) -> Cases: ...

    @property
    def target(self) -> str:
        """What is predicted, for captions."""
        return type(self).__name__

    def sentence(self, records: Records) -> str:
        """For the methods paragraph."""
        return f"Models predicted {self.target}."

    @classmethod
    def settings_class(cls) -> type[TaskSettings]:
        named = annotation_of(cls, "settings")
        return CodeSettings if named is TaskSettings else named


def load_task(name: str) -> type[Task]:
    """A built-in task by its name, or a user's by `module:Class`."""
    task_class = load_class(TASKS.get(name, name), Task, "task")
    if getattr(task_class, "objective", None) not in get_args(ObjectiveName):
        raise InputError(f"The task '{name}' must set objective to 'sets', 'labels' or 'binary'.")
    if strange := {*task_class.streams, *task_class.reads_own} - {*STREAMS, NOTE_LABELS}:
        raise InputError(f"The task '{name}': {unknown('stream', min(strange), STREAMS)}")
    return task_class


@dataclass(frozen=True)
class CohortRequest:
    task: str
    data: tuple[Path, ...]
    settings: TaskSettings
    reference: Path | None = None
    """`--reference`, if it was given."""
    protocol: Protocol = "clean"
    test_data: tuple[Path, ...] = ()
