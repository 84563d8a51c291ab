"""What runs write: `python -m tests.speed.disk [demo] [projection]`."""

import re
from pathlib import Path

from tests.harness import bench, start
from tests.speed.parts import run_parts
from visitbench.results.runs import load_results
from visitbench.store.predictions import prediction_bytes
from visitbench.store.progress import leaders, leaders_kept

MIMIC_IV_EXAMPLES = 431_231 - 180_733
"""The admissions of release 2.2 that are not a patient's first. No cohort of `mimic_full` has more."""
MIMIC_IV_LABELS, SPLITS = 200, 7


def _stored(out: Path) -> int:
    return sum(path.stat().st_size for path in (out / ".store").rglob("*") if path.is_file())


def demo(folder: Path) -> None:
    run = ["run", "--suite", "demo", "--out", folder]
    estimate = re.findall(r"Disk: about (.+?) needed", bench(*run, "--dry-run"))[0]
    before = _stored(folder)
    assert start(*run, stdout=None, stderr=None).wait() == 0
    print(f"--dry-run said {estimate}, and the demo wrote {(_stored(folder) - before) / 1e6:.1f} MB.")


def projection(folder: Path) -> None:
    """One split of `mimic_full`'s prescription cohorts, with its search, scaled by examples and labels."""
    data, out = folder / "data", folder / "out"
    bench("simulate", data, "--patients", 120)
    (data / "NOTEEVENTS.csv.gz").unlink()
    run = ["run", "--suite", "mimic_full", "--data", data, "--out", out, "--splits", 1, "--set", "epochs=3"]
    assert start(*run, "--local", stdout=None, stderr=None).wait() == 0
    (results,) = load_results(out)
    cells = {c.summary.digest: c.summary.examples * c.summary.labels for c in results.run.cohorts}
    kept = {}
    for search in results.searches:
        found = leaders(search.trials)
        scale = MIMIC_IV_EXAMPLES * MIMIC_IV_LABELS / cells[found[-1].spec.cohort]
        size = scale * prediction_bytes(found[-1])
        kept |= {trial.key: size for trial in found[-leaders_kept(size) :]}
    projected = sum(kept.values()) * SPLITS
    trials = {trial.key for search in results.searches for trial in search.trials}
    print(f"{len(kept)} of {len(trials)} trials in {len(results.searches)} searches would keep predictions.")
    print(f"At MIMIC-IV's size, {SPLITS} splits would keep {projected / 1e9:.1f} GB.")


if __name__ == "__main__":
    run_parts(__doc__, demo, projection)
