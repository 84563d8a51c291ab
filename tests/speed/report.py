"""Time `bench report` on a store like that of a finished `mimic_full` at the papers' size.

Run as `python -m tests.speed.report`. The predictions are synthetic, so nothing trains.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from tests.examples import drug_examples, drug_schema
from tests.report.stores import Experiment, build_run
from visitbench.contract import planted
from visitbench.core.cohort import Cohort
from visitbench.core.ragged import Ragged
from visitbench.planning.suite import load_suite

SUITE = "mimic_full"
PATIENTS, TARGETS, DRUGS = 6442, 10104, 191
"""ARCI's Table 1."""
NOTE_PATIENTS = 2790
"""With 3.5 planted notes each, they have about DSLAM's 9,759."""


def prescriptions(repeats: bool) -> Cohort:
    rng, labels = np.random.default_rng(repeats), tuple(f"D{number:03}" for number in range(DRUGS))
    pairs = tuple((a, b) for a in range(DRUGS) for b in range(a + 1, DRUGS) if rng.random() < 0.06)
    schema = drug_schema(labels=labels, drugs=labels, repeats=repeats, interactions=pairs)
    owners = np.sort(np.r_[np.arange(PATIENTS), rng.integers(PATIENTS, size=TARGETS - PATIENTS)])
    seen, targets = rng.random((2, TARGETS, DRUGS)) < (25 if repeats else 11.5) / DRUGS
    drugs, history = Ragged.from_multi_hot(seen), Ragged.from_lists([row] for row in range(TARGETS))
    wanted = Ragged.from_multi_hot(targets if repeats else targets & ~seen)
    examples = drug_examples(schema, owners, history, drugs, drugs, wanted)
    return Cohort(examples, *(pa.array([str(n) for n in range(count)]) for count in (PATIENTS, TARGETS)))


def build(out: Path) -> int:
    """Returns the number of trials."""
    suite, experiments = load_suite(SUITE), {}
    cohorts = [prescriptions(repeats=False), prescriptions(repeats=True), planted.notes(NOTE_PATIENTS)]
    # Called real so that the tables beside the ARCI paper's are timed too.
    summary = {"source": "MIMIC-III", "caveats": ["Synthetic predictions, made to time the report."]}
    for (name, wanted), cohort in zip(suite.cohorts.items(), cohorts, strict=True):
        experiments[name] = Experiment(cohort, wanted.models, wanted.splits, summary=summary)
    return sum(len(cell.trials) for cell in build_run(out, experiments, SUITE, suite.trials).searches)


def measure(out: Path, repeats: int) -> None:
    if not (out / ".store").is_dir():
        print(f"Stored {build(out):,} trials.")
    command = [str(Path(sys.executable).with_name("bench")), "report", "--out", str(out)]
    walls = []
    for _ in range(repeats):
        used, start = _processor_seconds(), time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        walls.append(time.perf_counter() - start)
        print(f"bench report: {walls[-1]:.1f} s, and {_processor_seconds() - used:.1f} s of processor time")
    tables, figures = (len(list((out / SUITE).glob(pattern))) for pattern in ("*/*.tex", "*/*.pdf"))
    print(f"Median {statistics.median(walls):.1f} s for {tables} tables and {figures} figures.")


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keep the store here, and reuse it next time")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(arguments.out or Path(scratch), arguments.repeats)


if __name__ == "__main__":
    main()
