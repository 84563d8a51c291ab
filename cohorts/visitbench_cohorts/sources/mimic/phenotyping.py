"""Which admissions are labelled, and with what."""

import pandas as pd

from visitbench.core.errors import InputError
from visitbench_cohorts.records import NoteRecords
from visitbench_cohorts.reference.phenotypes import PHENOTYPES
from visitbench_cohorts.sources.mimic.admissions import Mimic
from visitbench_cohorts.tables.categories import distinct, positions
from visitbench_cohorts.tables.codes import read_with_ids
from visitbench_cohorts.tables.times import times

_ADULT = 18 * 365.25 * 86_400


def single_icu_stays(mimic: Mimic, visits: pd.DataFrame) -> pd.DataFrame:
    """The filter of Harutyunyan et al."""
    places = "first_careunit", "last_careunit", "first_wardid", "last_wardid"
    table = mimic.table("icustays")
    stays = read_with_ids(table, "hadm_id", *table.present(*places)).astype("str").fillna("")
    stays = stays.drop_duplicates("hadm_id", keep=False)
    for first, last in (places[:2], places[2:]):
        if first in stays and last in stays:
            stays = stays[stays[first] == stays[last]]
    name = "with one ICU stay and no transfer (cohort.icu_filter)"
    visits = mimic.ledger.keep(name, "visits", visits, visits.visit.isin(stays.hadm_id))
    if "patients" in mimic.source.tables and "dob" in (table := mimic.table("patients")):
        people = read_with_ids(table, "subject_id", "dob").drop_duplicates("subject_id")
        born = times(table, people.dob, mimic.request.settings).set_axis(people.subject_id.astype("str"))
        children = visits.time - visits.patient.map(born) < _ADULT
        visits = mimic.ledger.keep("of adults (cohort.icu_filter)", "visits", visits, ~children)
    return visits


def _categories(mimic: Mimic, visits: pd.DataFrame) -> pd.DataFrame:
    """The diagnoses of these visits as `row` and `ccs`, which is blank for an unknown code."""
    table = mimic.table("diagnoses_icd")
    columns = ["icd_code", "icd_version"] if "icd_code" in table else ["icd9_code"]
    rows = read_with_ids(table, "hadm_id", *columns)
    rows = rows.assign(at=positions(rows.hadm_id, visits.visit))
    rows = rows[(rows["at"] >= 0) & rows[columns[0]].notna()]
    numbers, codes = distinct(rows[columns])
    codes = codes.assign(icd_code=codes[columns[0]].str.upper().str.replace(".", ""), code=codes.index)
    codes["icd_version"] = codes.icd_version.str.removesuffix(".0") if "icd_version" in codes else "9"
    known = codes.merge(mimic.reference.table("icd_ccs"), "left", ["icd_version", "icd_code"])
    found = pd.DataFrame({"row": visits.index[rows["at"]], "code": numbers}).merge(known[["code", "ccs"]])
    if (share := found.ccs.notna().mean()) < mimic.request.settings.min_coverage:
        raise InputError(
            f"Only {share:.0%} of the codes in {table.path.name} are in the reference tables, which is "
            "too low a coverage. Check them both, or lower cohort.min_coverage."
        )
    mimic.ledger.statistics["Share of diagnoses with a CCS category"] = share
    return found


def with_phenotypes(mimic: Mimic, visits: pd.DataFrame) -> NoteRecords:
    settings = mimic.request.settings
    found = _categories(mimic, visits)
    visits = mimic.ledger.keep("with diagnoses", "visits", visits, visits.index.isin(found.row))
    phenotypes = PHENOTYPES.assign(label=PHENOTYPES["type" if settings.labels == "groups" else "name"])
    descriptions = {label: tuple(names.str.lower()) for label, names in phenotypes.groupby("label").name}
    return NoteRecords(visits, found.merge(phenotypes[["ccs", "label"]])[["row", "label"]], descriptions)
