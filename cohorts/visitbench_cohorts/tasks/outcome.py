"""A visit's yes-or-no attribute, such as death in hospital, from the visits before it."""

from visitbench.core.errors import InputError, TaskUnavailableError
from visitbench.core.events import Events
from visitbench.core.records import Records, plain_name
from visitbench.core.settings import CodeSettings
from visitbench.core.task import Cases, Task
from visitbench.core.words import counted


class OutcomeSettings(CodeSettings, frozen=True):
    outcome: str = "died"
    """An attribute that is 0 or 1."""


class OutcomeTask(Task):
    objective = "binary"
    settings: OutcomeSettings

    def build(self, records: Records) -> Cases:
        try:
            outcome = records.attribute(self.settings.outcome)
        except TaskUnavailableError as error:
            raise TaskUnavailableError(f"cohort.outcome: {error}") from None
        if outcome.dtype != float or not outcome.dropna().isin([0, 1]).all():
            raise InputError(f"cohort.outcome: the attribute '{outcome.name}' has values other than 0 and 1.")
        inputs = map(plain_name, self.settings.inputs or ())
        if outcome.name in records.constant and plain_name(self.settings.outcome) in inputs:
            raise InputError(
                f"'{outcome.name}' is the same in all of a patient's visits, so as an input it is the answer."
            )
        later = records.keep("after the patient's first", records.earlier > 0)
        examples = records.keep("with a known outcome", outcome.notna(), later)
        return Cases(examples, Events.flags(self.settings.outcome.lower(), outcome == 1), scored=later)

    @property
    def target(self) -> str:
        return f"next-visit outcome: {self.settings.outcome}"

    def sentence(self, records: Records) -> str:
        return (
            "For each visit after a patient's first, models predicted its outcome "
            f"({self.settings.outcome}) from up to {counted(self.settings.max_history, 'earlier visit')}, "
            "and from nothing of the visit itself."
        )
