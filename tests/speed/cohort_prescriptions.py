"""The prescription cohort from rows as wide and varied as MIMIC-III's.

python -m tests.speed.cohort_prescriptions [--rows 4200000] [--folder DIR]
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from tests.speed.cohort_timing import lines, packed, race, write, write_admissions
from visitbench_cohorts.simulator.hospital import HEADERS

# The sizes of MIMIC-III and of the real reference tables.
ROWS_A_VISIT, PRODUCTS, CLASSES, LISTED_NDCS, LISTED_NAMES = 80, 4_500, 200, 418_000, 8_800
ROWS_A_MEMBER = 420_000


def _names(rng: np.random.Generator) -> np.ndarray:
    letters = rng.integers(ord("a"), ord("z"), (LISTED_NAMES, 14), np.uint8)
    return letters.view("S14").ravel().astype(str)


def _write_reference(folder: Path, names: np.ndarray, rng: np.random.Generator) -> None:
    """A product has one to three classes. One NDC in six is not listed, and maps by name."""
    classes = np.array([f"X{number // 10:02}{chr(65 + number % 10)}" for number in range(CLASSES)])
    products = np.arange(LISTED_NDCS)
    products = products[products % 6 != 5].repeat(
        rng.choice([1, 2, 3], (products % 6 != 5).sum(), p=[0.6, 0.25, 0.15])
    )
    ndcs = lines(10**10 + products[:LISTED_NDCS], rng.choice(classes, LISTED_NDCS))
    write(folder / "ndc_atc.csv.gz", "ndc atc3", [packed(ndcs)])
    write(folder / "name_atc.csv.gz", "name atc3", [packed(lines(names, rng.choice(classes, len(names))))])
    write(folder / "ddi.csv.gz", "atc3_a atc3_b", [packed(lines(*rng.choice(classes, (2, 606))))])


def generate(folder: Path, rows: int, rows_a_visit: int = ROWS_A_VISIT) -> tuple[np.ndarray, np.ndarray]:
    """Returns each admission's patient and ID."""
    rng = np.random.default_rng(0)
    names = _names(rng)
    _write_reference(folder / "reference", names, rng)
    patients, admissions, starts = write_admissions(folder, rows // rows_a_visit, rng)
    described = pa.array(
        f'"MAIN","{name.title()}","{name.title()}","{name}","{name[:5].upper()}25I","{number:06}",'
        f'"{0 if number % 7 == 3 else 10**10 + number}",'
        f'"{number % 90}mg/mL Vial","{number % 40}","mg","1","VIAL","IV"'
        for number, name in enumerate(names[:PRODUCTS])
    )
    popularity = 1 / (np.arange(PRODUCTS) + 10) ** 1.5

    def members() -> Iterator[bytes]:
        for first in range(0, rows, ROWS_A_MEMBER):
            numbers = np.arange(first, min(first + ROWS_A_MEMBER, rows))
            visits = rng.permutation(numbers // rows_a_visit % len(admissions))
            day = starts[visits] + 3600 * rng.integers(100, size=len(visits))
            drugs = described.take(rng.choice(PRODUCTS, len(visits), p=popularity / popularity.sum()))
            yield packed(
                lines(numbers, patients[visits], admissions[visits], visits, day, day + 86_400, drugs)
            )

    write(folder / "PRESCRIPTIONS.csv.gz", HEADERS["PRESCRIPTIONS"], members())
    return patients, admissions


if __name__ == "__main__":
    race("prescriptions", ["PRESCRIPTIONS"], "rows", 4_200_000, generate)
