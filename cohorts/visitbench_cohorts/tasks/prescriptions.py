"""ARCI's task: a visit's drugs from the visits before it."""

from typing import Literal

from pydantic import Field

from visitbench.core.names import DRUGS
from visitbench.core.records import Records
from visitbench.core.settings import CodeSettings
from visitbench.core.task import Cases, Task
from visitbench.core.words import counted

ORDER_CAVEAT = (
    "The published protocol orders each patient's visits by ID, not time, so a model's input may hold visits "
    "that came after its target."
)


class PrescriptionSettings(CodeSettings, frozen=True):
    repeats: bool = False
    """Keep drugs that the patient has had before."""
    max_history: int = Field(4, ge=1)
    min_visits: int = Field(2, ge=1)
    targets: Literal["all", "latest"] = "all"
    """Predict every visit after the first, or only each patient's latest."""


class PrescriptionsTask(Task):
    objective = "sets"
    streams = inputs = (DRUGS,)
    skips_empty = True
    label, drug_labels = "drug", True
    published = ("id order",)
    settings: PrescriptionSettings

    def build(self, records: Records) -> Cases:
        settings, given = self.settings, records.streams[DRUGS]
        drugs, kept = given, records.keep("with any drug left", given.counts > 0)
        if not settings.repeats:
            drugs = records.new(given)
            kept = records.keep("with a drug new to the patient", drugs.counts > 0, kept)
        kept = records.keep_patients(kept, max(settings.min_visits, 2))
        before = records.before(kept)
        wanted = before == records.total(kept) - 1 if settings.targets == "latest" else before > 0
        examples = records.keep("to predict", wanted, kept)
        if not records.new_patients:
            records.ledger.statistics |= {
                "Drugs per target visit": drugs.counts[examples].mean(),
                "Drugs per first visit": drugs.counts[kept & (before == 0)].mean(),
                "Visits per patient": kept.sum() / (kept & (before == 0)).sum(),
            }
        if records.published:
            records.ledger.caveats.append(ORDER_CAVEAT)
        return Cases(examples, drugs, had=given, repeats=settings.repeats, streams={DRUGS: drugs})

    @property
    def target(self) -> str:
        return "next-visit drugs, repeats included" if self.settings.repeats else "new next-visit drugs"

    def sentence(self, records: Records) -> str:
        settings = self.settings
        history, before = counted(settings.max_history, "earlier visit"), "before"
        if records.published:
            history = f"{counted(settings.max_history, 'visit')} with lower IDs"
            before = "in any visit with a lower ID"
        which = "each patient's last visit" if settings.targets == "latest" else "each visit after the first"
        return (
            f"For patients with at least {max(settings.min_visits, 2)} visits, models predicted the drugs "
            f"of {which} from up to {history}. Drugs that the patient had had {before} were "
            f"{'kept' if settings.repeats else 'removed from inputs and targets'}."
        )
