"""CPUs and GPUs: what there is. Nothing here imports Ray."""

import os
from dataclasses import dataclass

from visitbench.core.errors import InputError


@dataclass(frozen=True)
class Resources:
    cpus: int
    gpus: int


def logical() -> bool:
    """Tests may claim more CPUs and GPUs than exist. Trials then compute on the CPU."""
    return os.environ.get("BENCH_LOGICAL_RESOURCES", "0") not in ("", "0")


def local_resources(cpus: int | None, gpus: int | None) -> Resources:
    """Ray itself ignores CPU affinity and SLURM's allocation."""
    # joblib's own function says 1 once its worker processes are turned off.
    from joblib.externals.loky import cpu_count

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


def check_width(resources: Resources, gpus_per_trial: int) -> None:
    if gpus_per_trial > max(min(resources.gpus, resources.cpus), 1):
        raise InputError(
            f"gpus_per_trial is {gpus_per_trial}, but this run has {resources.gpus} GPUs and "
            f"{resources.cpus} CPUs."
        )


def local_cards(count: int) -> list[str]:
    """Their names for CUDA_VISIBLE_DEVICES."""
    visible = "" if logical() else os.environ.get("CUDA_VISIBLE_DEVICES", "")
    return visible.split(",")[:count] if visible else list(map(str, range(count)))
