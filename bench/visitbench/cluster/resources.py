"""CPUs and GPUs: what there is, and how trials share it. Nothing here imports Ray."""

import os
from dataclasses import dataclass

from visitbench.core.errors import InputError
from visitbench.planning.suite import Suite


@dataclass(frozen=True)
class Resources:
    cpus: int
    gpus: int


@dataclass(frozen=True)
class Phase:
    """Trials of one shape, which can therefore reuse each other's workers."""

    heavy: bool | None
    """Which trials it takes; None for all."""
    slots: int
    gpu_share: float = 0.0
    workers: int = 1
    """Above 1, each trial trains on this many GPUs through Ray Train."""


def logical() -> bool:
    """Tests may claim more CPUs and GPUs than exist. Trials then compute on the CPU."""
    return os.environ.get("BENCH_LOGICAL_RESOURCES", "0") not in ("", "0")


def local_resources(cpus: int | None, gpus: int | None) -> Resources:
    """Ray itself ignores CPU affinity and SLURM's allocation."""
    from joblib import cpu_count

    allotted = int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or 10**6)
    cores = min(cpu_count(), allotted)
    if logical():
        return Resources(cpus or max(cores, gpus or 0), gpus or 0)
    return within(Resources(cores, 0 if gpus == 0 else _gpu_count()), cpus, gpus, "this machine")


def _gpu_count() -> int:
    import torch

    return torch.cuda.device_count()


def within(present: Resources, cpus: int | None, gpus: int | None, where: str) -> Resources:
    for unit, asked, found in (("GPU", gpus, present.gpus), ("CPU", cpus, present.cpus)):
        if asked is not None and asked > found:
            option = f"--{unit.lower()}s {asked}"
            raise InputError(f"{option} asks for more {unit}s than {where} has ({found}). Lower or omit it.")
    return Resources(cpus or present.cpus, present.gpus if gpus is None else gpus)


def phases(resources: Resources, suite: Suite) -> list[Phase]:
    """On GPUs, the heavy trials on whole cards and then the light ones packed. Each trial takes a CPU."""
    cpus, gpus, workers = resources.cpus, resources.gpus, suite.gpus_per_trial
    if workers > max(gpus, 1):
        raise InputError(f"gpus_per_trial is {workers}, but this run has {gpus} GPUs.")
    if not gpus:
        return [Phase(None, cpus)]
    # Ray fills one card before the next, so with few CPUs a small share would leave cards idle.
    packed = max(1, min(suite.trials_per_gpu, cpus // gpus))
    return [
        Phase(True, min(cpus, gpus // workers), 1.0 if workers == 1 else 0.0, workers),
        Phase(False, min(cpus, gpus * packed), 10_000 // packed / 10_000),
    ]
