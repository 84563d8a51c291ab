"""The harness's own overhead: `python -m tests.speed.sweep [busy] [cards] [cores] [rerun]`."""

import time
from datetime import datetime
from pathlib import Path

import numpy as np

from tests.harness import QUICK, bench, fits, rows, sweep
from tests.speed.parts import run_parts
from tests.stand_ins import Quick, QuickConfig
from visitbench.core.model import Footprint


class Roomy(Quick):
    """Enough combinations for a full Optuna search."""

    space = Quick.space | {"noise": tuple(step / 20 for step in range(1, 11))}


class SizedConfig(QuickConfig, frozen=True):
    heavy: bool = False


class Sized(Quick):
    """One class for both kinds of trial, so that they share workers, as the built-in models do."""

    config: SizedConfig

    @classmethod
    def footprint(cls, config):
        return Footprint(cost=100 if config.heavy else 50, heavy=config.heavy)


def _run(folder: Path, patients: int, out: str, *options: object, **env: object) -> float:
    data = folder / f"data-{patients}"
    if not data.exists():
        bench("simulate", data, "--patients", patients)
    start = time.perf_counter()
    bench("run", "--suite", "prescriptions", "--data", data, "--out", folder / out, *options, env=env)
    return time.perf_counter() - start


def busy(folder: Path, trials: int = 1000, slots: int = 8) -> None:
    (folder / "log").mkdir()
    options = ["--models", QUICK, "--set", "pause=1", "--splits", trials, "--cpus", slots]
    whole = _run(folder, 50, "busy", *options, BENCH_LOGICAL_RESOURCES=1, FIT_LOG=folder / "log")
    found = sorted(fits(folder / "log"), key=lambda fit: fit["start"])
    firsts = sorted({fit["pid"]: fit["start"] for fit in reversed(found)}.values())
    start, end = firsts[slots - 1], max(fit["end"] for fit in found)
    share = sum(max(0, fit["end"] - max(start, fit["start"])) for fit in found) / (slots * (end - start))
    print(f"{trials:,} one-second trials on {slots} slots: {whole:.0f} s in all, on {len(firsts)} workers,")
    print(f"  which were busy {share:.1%} of the time from when all had started.")


def cards(folder: Path, gpus: int = 8) -> None:
    """As in `mimic_full`, forty searches that need whole cards hold most of the work."""
    (folder / "cards-log").mkdir()
    heavy = [f"tests.speed.sweep:Sized[heavy=true,pause={3 + step / 10}]" for step in range(8)]
    light = [f"tests.speed.sweep:Sized[pause={0.3 + step / 100:.2f}]" for step in range(16)]
    options = ["--models", ",".join([*heavy, *light, "popularity"]), "--search", "greedy", "--splits", 5]
    options += ["--gpus", gpus, "--cpus", 2 * gpus]
    _run(folder, 50, "cards", *options, BENCH_LOGICAL_RESOURCES=1, FIT_LOG=folder / "cards-log")
    found = sorted(fits(folder / "cards-log"), key=lambda fit: fit["start"])
    start = max({fit["gpus"]: fit["start"] for fit in reversed(found)}.values())
    moments = np.linspace(start, max(fit["end"] for fit in found), 10_000)
    in_use = np.zeros((gpus, len(moments)), bool)
    for fit in found:
        in_use[int(fit["gpus"])] |= (fit["start"] <= moments) & (moments < fit["end"])
    print(f"{len(found):,} trials on {gpus} logical GPUs, which were busy {in_use.mean():.1%} of the time.")


def cores(folder: Path) -> None:
    options = ["--models", "arci,retain,transformer,gamenet", "--splits", 4, "--set", "epochs=4"]
    spans = []
    for cpus in (1, 2):
        whole = _run(folder, 6442, f"cores-{cpus}", *options, "--cpus", cpus)
        trials = rows(folder / f"cores-{cpus}/prescriptions/trials.csv")
        ends = [datetime.fromisoformat(trial["finished_at"]).timestamp() for trial in trials]
        spans.append(max(ends) - min(end - float(t["seconds"]) for end, t in zip(ends, trials, strict=True)))
        training = sum(float(trial["seconds"]) for trial in trials)
        print(f"{len(trials)} real trials, --cpus {cpus}: {whole:.1f} s, {spans[-1]:.1f} s after start-up;")
        share = training / cpus / spans[-1]
        print(f"  they add up to {training:.1f} s, so workers trained {share:.1%} of the time.")
    print(f"  Two cores are {spans[0] / spans[1]:.2f} times as fast.")


def rerun(folder: Path) -> None:
    model = "tests.speed.sweep:Roomy"
    # Each model imports torch, as a real sweep's do.
    options = ["--models", f"{model},tests.cluster.wide:Wide", "--search", "optuna", "--splits", 239]
    _run(folder, 50, "rerun", *options, "--dry-run")
    changes = {"models": options[1].split(","), "search": "optuna", "splits": 239, "settings": {"epochs": 1}}
    trials = len(sweep(folder / "data-50", folder / "rerun", **changes))
    seconds = min(_run(folder, 50, "rerun", *options, "--set", "epochs=1") for _ in range(3))
    print(f"A finished Optuna sweep of {trials:,} trials reruns in {seconds:.1f} s.")


if __name__ == "__main__":
    run_parts(__doc__, busy, cards, cores, rerun)
