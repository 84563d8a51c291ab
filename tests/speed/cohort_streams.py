"""The medications cohort from all streams, at MIMIC-IV's size.

python -m tests.speed.cohort_streams [--rows 20000000] [--folder DIR]
"""

from pathlib import Path

import numpy as np

from tests.speed import cohort_prescriptions
from tests.speed.cohort_timing import lines, packed, race, write

# For each drug row, and different codes, as in MIMIC-IV.
STREAMS = {"DIAGNOSES_ICD": (0.3, 28_000), "PROCEDURES_ICD": (0.043, 15_000)}
ROWS_A_VISIT = 37


def generate(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(1)
    patients, admissions = cohort_prescriptions.generate(folder, rows, ROWS_A_VISIT)
    for name, (share, size) in STREAMS.items():
        popularity, count = 1 / (np.arange(size) + 10), int(rows * share)
        visits = np.sort(rng.integers(len(admissions), size=count))
        codes = 10_000 + rng.choice(size, count, p=popularity / popularity.sum())
        content = lines(patients[visits], admissions[visits], "1", codes, 9 + visits % 2)
        write(folder / f"{name}.csv.gz", "subject_id hadm_id seq_num icd_code icd_version", [packed(content)])


if __name__ == "__main__":
    race("medications", ["PRESCRIPTIONS", *STREAMS], "rows", 20_000_000, generate)
