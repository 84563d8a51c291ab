"""The setting of GAMENet, SafeDrug and MoleRec: a visit's drugs from its own diagnoses and procedures."""

from pydantic import Field

from visitbench.core.names import DIAGNOSES, DRUGS, PROCEDURES
from visitbench.core.records import Records
from visitbench.core.settings import CodeSettings
from visitbench.core.task import Cases, Task
from visitbench.core.words import counted
from visitbench_cohorts.tasks.prescriptions import ORDER_CAVEAT


class MedicationSettings(CodeSettings, frozen=True):
    min_visits: int = Field(2, ge=1)


class MedicationsTask(Task):
    objective = "sets"
    streams = (DRUGS, DIAGNOSES)
    reads_own = (DIAGNOSES, PROCEDURES)
    label, drug_labels = "drug", True
    published = ("id order",)
    target = "a visit's drugs, given its diagnoses"
    settings: MedicationSettings

    def build(self, records: Records) -> Cases:
        drugs, diagnosed = records.streams[DRUGS], records.streams[DIAGNOSES].counts > 0
        kept = records.keep("with drugs and diagnoses", (drugs.counts > 0) & diagnosed)
        examples = records.keep_patients(kept, self.settings.min_visits)
        if records.published:
            records.ledger.caveats.append(ORDER_CAVEAT)
        return Cases(examples, drugs, scored=diagnosed, had=drugs, repeats=True)

    def sentence(self, records: Records) -> str:
        return (
            f"For patients with at least {counted(self.settings.min_visits, 'visit')} that had drugs and "
            "diagnoses, models predicted the drugs of each such visit from its own diagnoses and "
            f"procedures, and from up to {counted(self.settings.max_history, 'earlier visit')}."
        )
