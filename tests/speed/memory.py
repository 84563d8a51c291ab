"""Peak memory on a wide cohort and a long history: `python -m tests.speed.memory [wide] [long]`."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.harness import start
from tests.speed.commands import measure
from tests.speed.notes import WORDS
from tests.speed.parts import run_parts


def _show(title: str, command: str, folder: Path) -> None:
    seconds, peak = measure(start(*command.split(), cwd=folder))
    print(f"{title}: {seconds:.0f} s, and {peak / 1e9:.2f} GB in the largest process", flush=True)


def wide(folder: Path, examples: int = 200_000, labels: int = 5_000) -> None:
    rows = np.arange(examples * 8)
    drugs = np.char.add("d", np.random.default_rng(0).integers(labels, size=len(rows)).astype(str))
    table = {"patient_id": rows // 8, "visit_id": rows // 4 % 2, "time": rows // 4 % 2, "drug": drugs}
    pd.DataFrame(table).to_parquet(folder / "drugs.parquet")
    run = "run --suite prescriptions --data drugs.parquet --models popularity --splits 1"
    _show(f"popularity on {examples:,} examples and {labels:,} labels", run, folder)
    _show("Its export", "export --suite prescriptions", folder)


def long(folder: Path, notes: int = 2_000) -> None:
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(20), [notes, *[2] * 19])
    visits = np.arange(len(patients))
    texts = [" ".join(rng.choice(WORDS.split(), 300)) for _ in visits]
    table = {"patient_id": patients, "visit_id": visits, "time": visits, "text": texts}
    pd.DataFrame(table | {"labels": rng.choice(["a", "b"], len(visits))}).to_parquet(folder / "notes.parquet")
    roles = {"patient_id": range(20), "split": ["train"] * 10 + ["valid", "test"] * 5}
    pd.DataFrame(roles).to_csv(folder / "roles.csv", index=False)
    run = "run --suite notes --data notes.parquet --models dslam --splits 1 --set split.file=roles.csv"
    run += " --set epochs=1 --set encoder=google/bert_uncased_L-2_H-128_A-2"
    _show(f"An epoch of DSLAM with a patient of {notes:,} notes", run, folder)


if __name__ == "__main__":
    run_parts(__doc__, wide, long)
