"""How each reference table is made from the public files."""

import ast
import tarfile
import zlib
from hashlib import sha256
from pathlib import Path

import pandas as pd
import yaml

from visitbench.core.errors import InputError
from visitbench_cohorts.reference import upstream
from visitbench_cohorts.reference.location import COLUMNS
from visitbench_cohorts.reference.phenotypes import PHENOTYPES
from visitbench_cohorts.tables.codes import eleven_digits

_SIDE_EFFECTS = 40


def _frame(**columns: object) -> pd.DataFrame:
    return pd.DataFrame(columns, dtype="str").dropna().drop_duplicates()


def _drug_tables(folder: Path) -> dict[str, pd.DataFrame]:
    old = pd.read_csv(folder / upstream.NDC_2015.name, dtype="str", usecols=["NDC", "RXCUI", "ATC4"])
    new = pd.read_csv(
        folder / upstream.NDC_2020.name, dtype="str", usecols=["ndc", "rxcui", "atc4", "in_rxcui", "in_name"]
    )
    listed = ast.literal_eval((folder / upstream.NDC_RXCUI.name).read_text(encoding="utf-8"))
    who = pd.read_csv(folder / upstream.WHO.name, dtype="str")
    chembl = pd.read_parquet(folder / upstream.CHEMBL.name)

    classes = new.atc4.str[:4]
    rxcuis = pd.concat(
        [
            _frame(rxcui=old.RXCUI, atc3=old.ATC4.str[:4]),
            *(_frame(rxcui=ids, atc3=classes) for ids in (new.rxcui, new.in_rxcui)),
        ]
    ).drop_duplicates()
    products = pd.concat(
        [
            _frame(ndc=old.NDC, rxcui=old.RXCUI),
            _frame(ndc=new.ndc, rxcui=new.rxcui),
            _frame(ndc=list(listed), rxcui=list(listed.values())),
        ],
        ignore_index=True,
    )
    products["ndc"] = eleven_digits(products.ndc)

    level, called = who.atc_code.str.len(), who.atc_name.str.lower()
    single = (level == 7) & ~called.str.contains("combination|^various")
    names = pd.concat(
        [
            _frame(name=called[single], atc3=who.atc_code.str[:4]),
            _frame(name=new.in_name.str.lower(), atc3=classes),
        ]
    )
    return {
        "rxcui_atc": rxcuis,
        "ndc_atc": products.merge(rxcuis),
        "name_atc": names,
        "atc_names": _frame(atc3=who.atc_code[level == 4], name=who.atc_name),
        "atc_smiles": names.merge(_frame(name=chembl.pref_name.str.lower(), smiles=chembl.smiles)),
    }


def _side_effects(path: Path) -> pd.DataFrame:
    """Two compounds and an effect of taking both."""
    try:
        with tarfile.open(path, "r:gz") as archive:
            member = next(member for member in archive if Path(member.name).name == "bio-decagon-combo.csv")
            rows = pd.read_csv(archive.extractfile(member), dtype="category", usecols=range(3))
    except (tarfile.TarError, OSError, EOFError, zlib.error, StopIteration, ValueError):
        raise InputError(f"{path.name} is cut off or damaged.") from None
    return rows.set_axis(["a", "b", "effect"], axis=1)


def _interactions(folder: Path) -> pd.DataFrame:
    """The field's "top 40" side effects, which as GAMENet and SafeDrug compute them are the 40 rarest."""
    rows = _side_effects(folder / upstream.TWOSIDES.name)
    counts = rows.effect.value_counts()
    # Two effects tie for the last place, and the published matrices have the one with the later code.
    rarest = sorted(counts.index, key=lambda effect: (-counts[effect], effect))[-_SIDE_EFFECTS:]
    classes: dict[str, set[str]] = {}
    for line in (folder / upstream.COMPOUNDS.name).read_text(encoding="utf-8").split():
        compound, *codes = line.split(",")
        classes.setdefault(compound, set()).update(code[:4] for code in codes if code)
    edges = {
        (min(first, second), max(first, second))
        for a, b, _ in rows[rows.effect.isin(rarest)].to_numpy()
        for first in classes.get(a, ())
        for second in classes.get(b, ())
        if first != second
    }
    return pd.DataFrame(edges, columns=COLUMNS["ddi"])


def _diagnosis_categories(folder: Path) -> pd.DataFrame:
    categories = yaml.safe_load((folder / upstream.CCS_ICD9.name).read_bytes()).values()
    ninth = [("9", code, str(category["id"])) for category in categories for code in category["codes"]]
    tenth = pd.read_csv(folder / upstream.CCS_ICD10.name, dtype="str")
    return pd.concat(
        [
            pd.DataFrame(ninth, columns=COLUMNS["icd_ccs"]),
            _frame(icd_version="10", icd_code=tenth.ICD10CM.str.replace(".", ""), ccs=tenth.CCSCM),
        ]
    )


def as_csv(name: str, table: pd.DataFrame) -> bytes:
    """A table's columns, with distinct rows in sorted order."""
    columns = list(COLUMNS[name])
    return (
        table[columns]
        .dropna()
        .drop_duplicates()
        .sort_values(columns)
        .to_csv(index=False, lineterminator="\n")
        .encode()
    )


def build_interactions(folder: Path) -> bytes:
    interactions = as_csv("ddi", _interactions(folder))
    if sha256(interactions).hexdigest() != upstream.INTERACTIONS_SHA256:
        raise InputError(f"{upstream.TWOSIDES.name} is not the expected file: it gives other interactions.")
    return interactions


def build_tables(folder: Path) -> dict[str, bytes]:
    """Each table but the interactions as CSV, from a folder of checked files."""
    tables = _drug_tables(folder) | {"icd_ccs": _diagnosis_categories(folder), "phenotypes": PHENOTYPES}
    return {name: as_csv(name, table) for name, table in tables.items()}
