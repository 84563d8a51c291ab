"""From the drugs that the data names to the drugs that models see."""

import numpy as np
import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.ledger import Ledger
from visitbench.core.names import Protocol
from visitbench.core.settings import SourceSettings, classes_by_route
from visitbench_cohorts.coding.coded import Coded
from visitbench_cohorts.coding.names import ingredients, leading_ingredient
from visitbench_cohorts.coding.routes import for_route, route_of
from visitbench_cohorts.reference.lookup import Reference
from visitbench_cohorts.tables.categories import distinct, folded, one_spelling
from visitbench_cohorts.tables.codes import eleven_digits

_CODINGS = {"atc": "ATC code", "ndc": "NDC", "rxcui": "RxCUI", "name": "name"}
_AS_NAMED = "To use the drugs as the data names them, --set cohort.drug_mapping=none."


def _classes(coding: str, codes: pd.Series, reference: Reference, protocol: Protocol) -> pd.Series:
    """The ATC-3 classes of each code under its index, which repeats where there are several."""
    if coding == "atc":
        return (
            codes.str.upper().str.replace(" ", "").str.extract(r"^([A-Z]\d\d[A-Z])[A-Z]?\d{0,2}$")[0].dropna()
        )
    table = reference.table(f"{coding}_atc")
    if coding == "name":
        known = set(table.name)
        find = ingredients if protocol == "clean" else leading_ingredient
        codes = codes.map(lambda name: find(name, known)).explode().astype("str")
    pairs = codes.rename(coding).reset_index().merge(table, on=coding).drop_duplicates(["index", "atc3"])
    return pairs.set_index("index").atc3


def _by_route(classes: pd.Series, names: pd.Series, routes: pd.Series, reference: Reference) -> pd.Series:
    """Each entry's classes that fit its route."""
    several = classes.index.duplicated(keep=False)
    of_entry: dict[int, set[str]] = {}
    for entry, code in classes[several].items():
        of_entry.setdefault(entry, set()).add(code)
    known = reference.classes_of_names() if of_entry else {}
    name_of, route_in = names.fillna("").tolist(), routes.fillna("").tolist()
    kept = {}
    for entry, codes in of_entry.items():
        parts = (known[part] for part in ingredients(name_of[entry], known))
        kept[entry] = sorted(for_route(codes, parts, route_of(route_in[entry], name_of[entry])))
    return pd.concat([classes[~several], pd.Series(kept, dtype=object).explode().astype("str")])


def _check_coverage(unmapped: int, coded: int, settings: SourceSettings) -> None:
    if (coverage := 1 - unmapped / coded) < settings.min_coverage:
        raise InputError(
            f"Only {coverage:.0%} of the drug codes could be mapped to ATC classes, with {unmapped:,} of "
            f"{coded:,} rows unmapped: too low a coverage. Check the codes, the reference tables and, for "
            "OMOP, the concept table. `bench cohort --set cohort.min_coverage=0` goes on regardless and "
            f"lists the commonest unmapped drugs. {_AS_NAMED}"
        )


def map_drugs(
    rows: pd.DataFrame, settings: SourceSettings, protocol: Protocol, reference: Reference, ledger: Ledger
) -> Coded:
    """Try each code in turn, then the name. Rows with no code at all are mostly fluids, and are left out."""
    numbers, entries = distinct(rows.drop(columns=["visit", "time"]))
    counts = np.bincount(numbers, minlength=len(entries))
    if "ndc" in entries:
        entries["ndc"] = eleven_digits(entries.ndc)
    codes = entries[[coding for coding in _CODINGS if coding in entries]]
    blank = pd.Series(index=entries.index, dtype="str")
    called = entries.get("drug", blank)
    written = called
    for coding in codes:
        written = written.fillna(codes[coding])

    if settings.drug_mapping == "none" or codes.columns.empty:
        ledger.count("with a drug", "drug rows", counts[written.notna()].sum(), len(rows))
        return Coded.of(numbers, one_spelling(written, counts), len(entries))

    unknown = codes.notna().any(axis=1)
    coded = counts[unknown].sum()
    if not coded:
        raise InputError(f"No row has a drug code to map. OMOP's codes are in its concept table. {_AS_NAMED}")
    ledger.count("with a drug code", "drug rows", coded, len(rows))
    if coded < len(rows) / 2:
        ledger.caveats.append(
            f"Only {coded / len(rows):.0%} of the drug rows have a code; the rest are left out."
        )
    attempts = list(codes.items())
    # ATC codes alone never call for reference tables.
    if settings.drug_mapping == "ndc+name" and list(codes) != ["atc"]:
        attempts.append(("name", called))
    found = []
    for coding, column in attempts:
        if len(waiting := column[unknown].dropna()):
            found.append(_classes(coding, waiting, reference, protocol))
            known = found[-1].index.unique()
            unknown[known] = False
            figure = f"Rows mapped by {_CODINGS[coding]}"
            ledger.statistics[figure] = ledger.statistics.get(figure, 0) + counts[known].sum()

    missed = pd.Series(counts)[unknown].groupby(folded(written[unknown])).sum()
    classes = pd.concat(found)
    if classes_by_route(settings.drug_classes, protocol):
        classes = _by_route(
            classes, called.fillna(entries.get("name", blank)), entries.get("route", blank), reference
        )
    mapped = Coded.of(numbers, classes, len(entries))
    ledger.unmapped |= missed.sort_values(ascending=False, kind="stable").to_dict()
    ledger.coverage = 1 - missed.sum() / coded
    _check_coverage(missed.sum(), coded, settings)
    ledger.count("mapped to an ATC-3 class", "drug rows", coded - missed.sum(), coded)
    ledger.statistics["Classes for a mapped row"] = counts @ mapped.meanings.lengths / (coded - missed.sum())
    ledger.names |= reference.class_names(mapped.vocabulary)
    return mapped
