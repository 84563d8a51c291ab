"""Which admissions' notes are labelled, and with what."""

import numpy as np
import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.settings import SourceSettings
from visitbench_cohorts.coding.icd import name_diagnoses
from visitbench_cohorts.reference.phenotypes import PHENOTYPES
from visitbench_cohorts.sources.mimic.admissions import Mimic
from visitbench_cohorts.tables.codes import read_with_ids

_ADULT = 18


def single_icu_stays(mimic: Mimic, notes: pd.DataFrame) -> pd.DataFrame:
    """The filter of Harutyunyan et al."""
    places = "first_careunit", "last_careunit", "first_wardid", "last_wardid"
    table, ledger, whose = mimic.table("icustays"), mimic.ledger, "admissions"
    stays = read_with_ids(table, "hadm_id", *table.present(*places)).astype("str").fillna("")
    stays = stays.drop_duplicates("hadm_id", keep=False)
    for first, last in (places[:2], places[2:]):
        if first in stays and last in stays:
            stays = stays[stays[first] == stays[last]]
    single = mimic.visits.visit.isin(stays.hadm_id).to_numpy()[notes.visit]
    notes = ledger.keep("with one ICU stay and no transfer (cohort.icu_filter)", "visits", notes, single)
    if "age" in mimic.attributes:
        children = (mimic.attributes.age < _ADULT).to_numpy()[notes.visit]
        notes = ledger.keep("of adults (cohort.icu_filter)", "visits", notes, ~children)
        whose = "adults' admissions"
    ledger.methods.append(f"Only {whose} with one ICU stay and no transfer were kept.")
    return notes


def _labels(settings: SourceSettings) -> pd.Series:
    """By CCS category."""
    return PHENOTYPES.set_index("ccs")["type" if settings.labels == "groups" else "name"]


def phenotype_descriptions(settings: SourceSettings) -> dict[str, tuple[str, ...]]:
    names = PHENOTYPES.name.str.lower().groupby(_labels(settings).to_numpy())
    return {label: tuple(group) for label, group in names}


def phenotypes(mimic: Mimic, diagnoses: pd.DataFrame) -> pd.DataFrame:
    """Each diagnosis's visit and label. The label is blank for a code outside the phenotypes."""
    mimic.ledger.count("of admissions with a note", "diagnosis rows", len(diagnoses))
    coded = name_diagnoses(diagnoses)
    codes = coded.meanings.take(coded.entries).values
    categories = pd.Series(mimic.reference.ccs(coded.vocabulary), dtype="str")
    counts = pd.Series(np.bincount(codes), coded.vocabulary)
    unknown = counts[categories.isna().to_numpy()]
    if (share := 1 - unknown.sum() / len(codes)) < mimic.settings.min_coverage:
        raise InputError(
            f"Only {share:.0%} of the codes in {mimic.source.tables['diagnoses_icd'].name} are in the "
            "reference tables, which is too low a coverage. Check them both, or lower cohort.min_coverage."
        )
    mimic.ledger.statistics["Share of diagnoses with a CCS category"] = share
    mimic.ledger.unmapped |= unknown.to_dict()
    labels = categories.map(_labels(mimic.settings)).astype("str").array[codes]
    return pd.DataFrame({"visit": diagnoses.visit.to_numpy(), "time": np.nan, "label": labels})
