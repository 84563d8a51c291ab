"""The notes cohort from a NOTEEVENTS file shaped like MIMIC-III's, where 3% are discharge summaries.

python -m tests.speed.cohort_notes [--notes 2000000] [--folder DIR]
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tests.speed.cohort_timing import lines, packed, race, write, write_admissions
from visitbench_cohorts.reference.phenotypes import PHENOTYPES
from visitbench_cohorts.simulator.hospital import HEADERS

NOTES_A_BLOCK, SUMMARIES_A_BLOCK = 20_000, 600
DIAGNOSES_A_VISIT, LISTED_CODES = 11, 87_000
OTHER_WORDS, SUMMARY_WORDS, COURSE_WORDS = 240, 500, 400


def _prose(rng: np.random.Generator, notes: int, words: int) -> pa.Array:
    """Text that packs about as well as clinical notes do, with their commas, quotes, line ends and masks."""
    letters = np.random.default_rng(0).choice(list("etaoinshrdlucmpv"), (3_000, 10))
    vocabulary = ["".join(row[: 3 + number % 7]) for number, row in enumerate(letters)]
    vocabulary[:3] = "the\n", "and,", "was."
    vocabulary[20], vocabulary[60] = "[**2101-1-1**]", '""so""'
    weights = 1 / np.arange(2, len(vocabulary) + 2) ** 1.3
    drawn = pa.array(vocabulary).take(rng.choice(len(vocabulary), notes * words, p=weights / weights.sum()))
    return pc.binary_join(pa.ListArray.from_arrays(np.arange(notes + 1) * words, drawn), " ")


def _quoted(*parts: object) -> pa.Array:
    return pc.binary_join_element_wise('"', *parts, '"', "")


def generate(folder: Path, notes: int) -> None:
    rng, blocks = np.random.default_rng(0), max(1, notes // NOTES_A_BLOCK)
    patients, admissions, _ = write_admissions(folder, blocks * SUMMARIES_A_BLOCK, rng)
    codes = lines("9", np.arange(LISTED_CODES), rng.choice([*PHENOTYPES.ccs, *["259"] * 75], LISTED_CODES))
    write(folder / "reference" / "icd_ccs.csv.gz", "icd_version icd_code ccs", [packed(codes)])
    coded = np.arange(len(admissions)).repeat(DIAGNOSES_A_VISIT)
    diagnoses = lines(coded, patients[coded], admissions[coded], "1", rng.integers(7_000, size=len(coded)))
    write(folder / "DIAGNOSES_ICD.csv.gz", HEADERS["DIAGNOSES_ICD"], [packed(diagnoses)])

    def member(visits: np.ndarray, kind: str, texts: pa.Array) -> bytes:
        return packed(lines(visits, patients[visits], admissions[visits], f"2150-01-01,,,{kind},,", texts))

    def members() -> Iterator[bytes]:
        visits = rng.integers(len(admissions), size=NOTES_A_BLOCK - SUMMARIES_A_BLOCK)
        others = member(visits, '"Nursing/other","Report"', _quoted(_prose(rng, len(visits), OTHER_WORDS)))
        for visits in np.split(np.arange(len(admissions)), blocks):
            before, course, after = (
                _prose(rng, len(visits), n) for n in (SUMMARY_WORDS, COURSE_WORDS, SUMMARY_WORDS)
            )
            texts = _quoted(
                before, "\n\nBrief Hospital Course:\n", course, "\n\nMedications on Admission:\n", after
            )
            yield from (member(visits, '"Discharge summary","Report"', texts), others)

    write(folder / "NOTEEVENTS.csv.gz", HEADERS["NOTEEVENTS"], members())


if __name__ == "__main__":
    race("notes", ["NOTEEVENTS"], "notes", 200_000, generate)
