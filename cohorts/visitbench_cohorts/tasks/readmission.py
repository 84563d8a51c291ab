"""Whether another visit starts soon after this one ends."""

import numpy as np
from pydantic import Field

from visitbench.core.errors import TaskUnavailableError
from visitbench.core.events import Events
from visitbench.core.names import STREAMS
from visitbench.core.records import DAY, Records
from visitbench.core.settings import CodeSettings
from visitbench.core.task import Cases, Task
from visitbench.core.words import counted


class ReadmissionSettings(CodeSettings, frozen=True):
    days: int = Field(30, ge=1)


class ReadmissionTask(Task):
    objective = "binary"
    reads_own = STREAMS
    moment = "end"
    settings: ReadmissionSettings

    def build(self, records: Records) -> Cases:
        if not records.dated:
            raise TaskUnavailableError("Readmission needs dates, and this data's times are plain numbers.")
        ends, kept = records.visits.end.to_numpy(), np.ones(len(records), bool)
        deadlines = ends + self.settings.days * DAY
        if "died" in records.attributes:
            kept = records.keep("that the patient survived", records.attributes.died != 1)
        examples = kept
        if not records.shifted:
            followed = deadlines <= records.visits.start.max()
            examples = records.keep(
                f"followed by {counted(self.settings.days, 'day')} of data", followed, kept
            )
        return Cases(examples, Events.flags("readmitted", records.next_start(ends) <= deadlines), scored=kept)

    @property
    def target(self) -> str:
        return f"readmission within {counted(self.settings.days, 'day')}"

    def sentence(self, records: Records) -> str:
        return (
            "For each visit that the patient survived, models predicted whether another began within "
            f"{counted(self.settings.days, 'day')} of its end, from that visit and up to "
            f"{counted(self.settings.max_history, 'earlier one')}."
        )
