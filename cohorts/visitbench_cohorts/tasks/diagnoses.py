"""A visit's new diagnoses, from the visits before it."""

import numpy as np

from visitbench.core.errors import InputError
from visitbench.core.events import Events
from visitbench.core.names import DIAGNOSES
from visitbench.core.records import Records
from visitbench.core.task import Cases, Task
from visitbench.core.words import counted

_NINTH, _TENTH, _CCS = "ICD9:", "ICD10:", "CCS "


def _category(code: str) -> str:
    """An ICD code's first three characters, or four for ICD-9's external causes. Other codes stay whole."""
    if not code.startswith((_NINTH, _TENTH)):
        return code
    return code.partition(":")[2][: 4 if code.startswith(f"{_NINTH}E") else 3]


class DiagnosesTask(Task):
    objective = "sets"
    streams = (DIAGNOSES,)
    label = "diagnosis"
    target = "new next-visit diagnoses"

    def build(self, records: Records) -> Cases:
        codes = records.streams[DIAGNOSES]
        grouped = (
            self._by_ccs(records, codes)
            if _uses_ccs(records)
            else codes.renamed([*map(_category, codes.vocabulary)])
        )
        new = records.new(grouped)
        later = records.keep("after the patient's first", records.earlier > 0)
        return Cases(
            records.keep("with a diagnosis new to the patient", new.counts > 0, later), new, had=grouped
        )

    def _by_ccs(self, records: Records, codes: Events) -> Events:
        groups = records.ccs(codes.vocabulary)
        counts = np.bincount(codes.codes.values, minlength=len(codes.vocabulary))
        lacking = {
            code: int(count)
            for code, group, count in zip(codes.vocabulary, groups, counts, strict=True)
            if not group
        }
        mapped = counts.sum() - sum(lacking.values())
        if mapped < self.settings.min_coverage * counts.sum():
            raise InputError(
                f"ICD-9 and ICD-10 are mixed, and only {mapped / counts.sum():.0%} of the diagnoses have a "
                "CCS category. Check the codes and the reference tables, or lower cohort.min_coverage."
            )
        records.ledger.count("with a CCS category", "diagnoses", mapped, counts.sum())
        records.ledger.unmapped |= lacking
        return codes.renamed([group and _CCS + group for group in groups])

    def sentence(self, records: Records) -> str:
        kind = (
            "CCS categories, since ICD-9 and ICD-10 were mixed"
            if _uses_ccs(records)
            else "three-character codes"
        )
        return (
            "For each visit after a patient's first that had a diagnosis new to the patient, models "
            f"predicted those diagnoses from up to {counted(self.settings.max_history, 'earlier visit')}. "
            f"Labels were {kind}."
        )


def _uses_ccs(records: Records) -> bool:
    if records.trained:
        return records.trained.labels[0].startswith(_CCS)
    codes = records.streams[DIAGNOSES].vocabulary
    return all(any(code.startswith(version) for code in codes) for version in (_NINTH, _TENTH))
