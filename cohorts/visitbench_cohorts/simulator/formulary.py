"""Invented drug classes, products, interactions and molecules. They are the same for every seed."""

from itertools import product

import numpy as np
import pandas as pd

THREADS, STAGES, PER_STAGE = 14, 6, 2
THREAD_CLASSES = THREADS * STAGES * PER_STAGE
WARD_CLASSES = 23
CLASSES = THREAD_CLASSES + WARD_CLASSES
PRODUCTS = 4
"""For each class. The last one's NDC is not in the reference tables, so only its name maps."""

_INTERACTING = 0.03  # of all pairs: the real table has 606 among some 200 classes
_STEMS = "al bre cor dul eva fen gal hex ilo jun kel lum mor nev".split()  # noqa: SIM905
_CHAINS = "CCCCCC", "CC(C)CCC", "CCC(C)CC", "FC(F)CCC"
_LINKS = "C(=O)N", "CCO", "S(=O)(=O)N", "CC(=O)O", "CCN(C)", "C(=O)NCC"
_RINGS = "c1ccc(cc1)", "C1CCN(CC1)", "c1cnc(nc1)", "c1cc(C)c(cc1)", "c1cc(F)c(cc1)", "C1CCC(CC1)"
_CORES = "c1c({})c({})ccc1", "c1c({})cc({})cc1", "c1nc({})c({})cc1", "c1nc({})cc({})c1"
_GROUPS = "F", "Cl", "Br", "C", "O", "N", "C#N"
_OWN_RINGS = [core.format(*groups) for core, *groups in product(_CORES, _GROUPS, _GROUPS)]


def _smiles(rng: np.random.Generator, drug_class: int) -> str:
    """A chain, a common ring and a ring that only this class has, joined by bonds that BRICS cuts."""
    parts = [choices[rng.integers(len(choices))] for choices in (_CHAINS, _LINKS, _RINGS, _LINKS)]
    return "".join(parts) + _OWN_RINGS[drug_class]


def _classes() -> pd.DataFrame:
    # No real ATC code starts with X or Z.
    rows = [
        (
            f"X{thread + 1:02}{chr(65 + stage * PER_STAGE + drug)}",
            f"thread {thread + 1}, stage {stage + 1}{'ab'[drug]}",
        )
        for thread, stage, drug in product(range(THREADS), range(STAGES), range(PER_STAGE))
    ]
    rows += [(f"Z01{chr(65 + drug)}", f"ward drug {drug + 1}") for drug in range(WARD_CLASSES)]
    return pd.DataFrame([(code, f"Invented: {name}") for code, name in rows], columns=["atc3", "name"])


def products() -> pd.DataFrame:
    """Product `p` of class `c` is row `c * PRODUCTS + p`."""
    numbers = np.arange(CLASSES * PRODUCTS)
    names = ["".join(parts) for parts in product(_STEMS, _STEMS, ("ix", "ol", "an", "ex"))]
    return pd.DataFrame(
        {
            "atc3": _classes().atc3.repeat(PRODUCTS).array,
            "name": names[: len(numbers)],
            "ndc": [f"00000{number + 1:04}01" for number in numbers],
            "rxcui": (99_000_000 + numbers).astype(str),
            "listed": numbers % PRODUCTS < PRODUCTS - 1,
        }
    )


def drug_tables() -> dict[str, pd.DataFrame]:
    rng, classes, drugs = np.random.default_rng(0), _classes(), products()
    first, second = np.nonzero(np.triu(rng.random((CLASSES, CLASSES)) < _INTERACTING, 1))
    counts = rng.choice(4, CLASSES, p=[0.12, 0.38, 0.25, 0.25])
    drawn = drugs[drugs.index % PRODUCTS < counts.repeat(PRODUCTS)]
    return {
        "atc_names": classes,
        "atc_smiles": drawn.assign(smiles=[_smiles(rng, row // PRODUCTS) for row in drawn.index]),
        "ddi": pd.DataFrame({"atc3_a": classes.atc3.array[first], "atc3_b": classes.atc3.array[second]}),
        "name_atc": drugs,
        "ndc_atc": drugs[drugs.listed],
        "rxcui_atc": drugs,
    }
