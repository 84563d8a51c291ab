"""What a MEDS code says. The standard fixes no layout, so these are the layouts of its ETLs.

| ETL | A drug | A diagnosis |
| MIMIC-IV | MEDICATION//START//name//ndc, MEDICATION//name//action//ndc | DIAGNOSIS//ICD//9//code |
| NWICU | MEDICATION//START//name//route//unit | The same |
| eICU | MEDICATION//STARTED//name | DIAGNOSIS//text |
| meds_etl | RxNorm/rxcui, NDC/ndc, MIMIC_IV_Drug/name | ICD10CM/code, SNOMED/code |
| OMOP_MEDS | RxNorm//concept ID//start | SNOMED//concept ID//start |
"""

import re
from typing import NamedTuple

from visitbench.core.names import DIAGNOSES, DRUGS, PROCEDURES

_NAMED = ("medication", "medicine", "prescription", "drug", "mimic_iv_drug")
_SYSTEMS = {"atc": "atc", "ndc": "ndc", "rxnorm": "rxcui"}
KINDS = {
    DRUGS: rf"(?:{'|'.join([*_NAMED, *_SYSTEMS])}|RxNorm Extension|CVX)/|INFUSION(?:_START|_DRUG)?(?:/|$)",
    DIAGNOSES: "DIAGNOSIS//|ICD(?:9CM|10CM|10|9)/",
    PROCEDURES: "PROCEDURE//(?!START//|END//)|(?:ICD9Proc|ICD10PCS|CPT4|HCPCS)/",
}
TABLES = {DRUGS: "drug_exposure", DIAGNOSES: "condition_occurrence", PROCEDURES: "procedure_occurrence"}
"""An event from OMOP names its table, which tells its kind whatever its vocabulary."""
BEGINNINGS = {
    DRUGS: "MEDICATION//, PRESCRIPTION//, DRUG//, NDC/, RxNorm/ or ATC/",
    DIAGNOSES: "DIAGNOSIS//, ICD9CM/ or ICD10CM/",
    PROCEDURES: "PROCEDURE//, ICD9Proc/, ICD10PCS/, CPT4/ or HCPCS/",
}
INFUSION, ENDING = "INFUSION", r".*//end$"
_STARTS, _STOPS = ("start", "started", "ordered"), ("stop", "stopped", "end", "ended")
_WITHHELD = re.compile(r"(?:Delayed )?(?:Not\b|Hold|Held|Refused|Stopped|Removed(?: in|$)|.*Not Done)", re.I)
_ICD = re.compile(r"(?:(?:DIAGNOSIS|PROCEDURE)//)?ICD/*(9|10)(?:CM|PCS|Proc)?//?([^/]+)$", re.I)


class Described(NamedTuple):
    """A code, with what `metadata/codes.parquet` says of it."""

    code: str
    description: str | None = None
    parent: str = ""
    """Empty unless it has exactly one."""


def _parts(code: str) -> tuple[str, list[str]]:
    vocabulary, _, rest = code.partition("/")
    return vocabulary.lower(), rest.removeprefix("/").split("//")


def is_given(code: str) -> bool:
    """False for a stop, and for a dose that was held back."""
    _, (first, *others) = _parts(code)
    if first.lower() in _SYSTEMS:
        others = others[1:]
    elif first.lower() in _STARTS:
        return True
    return first.lower() not in _STOPS and not any(
        part == "end" or _WITHHELD.match(part) for part in others[:1]
    )


def _own_drug(code: str) -> dict[str, str]:
    vocabulary, parts = _parts(code)
    if vocabulary not in _NAMED:
        is_concept = parts[-1] == "start"
        return {_SYSTEMS[vocabulary]: parts[0]} if vocabulary in _SYSTEMS and not is_concept else {}
    started = parts[0].lower() in _STARTS and len(parts) > 1
    name, *further = parts[started:]
    if name.partition("/")[0].lower() in _SYSTEMS:
        return _own_drug("//".join(parts[started:]))
    found = {"name": name}
    if further and re.fullmatch(r"\d{9,11}", further[-1]):
        found["ndc"] = further[-1]
    elif further and started:
        found["route"] = further[0]
    return found


def drug(entry: Described) -> dict[str, str]:
    """Any of `atc`, `ndc`, `rxcui`, `name` and `route`. A code that says none of them is its own name."""
    own = {key: value for key, value in _own_drug(entry.code).items() if value not in ("UNK", "")}
    if entry.parent:
        own = _own_drug(entry.parent) | own
    if not own and _parts(entry.code)[0] not in _NAMED:
        return {"name": entry.description or entry.code}
    return own


def condition(entry: Described) -> dict[str, str]:
    """A diagnosis's or procedure's `code`, and its `version` if it or its one parent is an ICD code."""
    for code in (entry.code, entry.parent):
        if icd := _ICD.match(code):
            return {} if icd[2] == "UNK" else {"version": icd[1], "code": icd[2]}
    code = re.sub(r"(?i)^(?:DIAGNOSIS|PROCEDURE)//|//start$", "", entry.code)
    return {} if code == "UNK" else {"code": code}
