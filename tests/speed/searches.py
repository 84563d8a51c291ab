"""Halving against Optuna, on the same splits and budget: `python -m tests.speed.searches DATA`."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.harness import start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", default="retain,transformer,dr-agent,carry")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    run = ["run", "--suite", "prescriptions", "--data", options.data.absolute()]
    run += ["--models", options.models, "--splits", options.splits]
    found = {}
    for search in ("halving", "optuna"):
        with TemporaryDirectory() as out:
            began = time.perf_counter()
            assert start(*run, "--search", search, "--out", out, stdout=None, stderr=None).wait() == 0
            scores = pd.read_csv(Path(out, "prescriptions/scores.csv")).query("metric == 'prauc'")
            means = scores.groupby("model").value.mean()
            found[search] = {**means, "mean PRAUC": means.mean(), "seconds": time.perf_counter() - began}
    table = pd.DataFrame(found)
    print(table.assign(ratio=table.halving / table.optuna).round(4))


if __name__ == "__main__":
    main()
