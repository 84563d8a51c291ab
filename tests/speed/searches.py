"""Halving against Optuna, on the same splits and budget: `python -m tests.speed.searches DATA`.

Each search is one process, timed by the processor's clock, so other work on the machine counts for little.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.harness import start


def measure(run: list[object], out: Path) -> dict[str, float]:
    _, status, usage = os.wait4(start(*run, "--local", "--out", out, stdout=None, stderr=None).pid, 0)
    assert status == 0
    scores = pd.read_csv(out / "prescriptions/scores.csv").query("metric == 'prauc'")
    means = scores.groupby("model").value.mean()
    return {**means, "mean PRAUC": means.mean(), "seconds": usage.ru_utime + usage.ru_stime}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", default="transformer,micron,dr-agent,carry")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--searches", nargs="+", default=["optuna", "halving"])
    parser.add_argument("--keep", type=Path, help="a new folder for the results")
    options = parser.parse_args()
    run = ["run", "--suite", "prescriptions", "--data", options.data.absolute()]
    run += ["--models", options.models, "--splits", options.splits]
    with TemporaryDirectory() as temporary:
        out = Path(options.keep or temporary).absolute()
        found = {search: measure([*run, "--search", search], out / search) for search in options.searches}
    table = pd.DataFrame(found)
    print(table.assign(ratio=table.iloc[:, -1] / table.iloc[:, 0]).round(4))


if __name__ == "__main__":
    main()
