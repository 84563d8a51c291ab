"""How both sides of a race are timed. PyHealth's environment imports this too, so it needs only torch."""

import math
import re
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

WIDTH, BATCH = 256, 128
_WARM_UP, _FEWEST = 2, 4


@dataclass(frozen=True)
class Timing:
    set_up: float
    """Seconds to build the model and its inputs, once a trial."""
    epoch: float
    test_pass: float
    """Seconds to predict the test patients and score them."""
    timed_batches: int
    batches: int
    peak_bytes: int
    flops: float = 0.0
    """In the matrix products of an epoch; counted for our models only."""

    @property
    def seconds(self) -> float:
        return self.epoch + self.test_pass


def seconds_of(work: Callable[[], object], device: str = "cpu") -> float:
    """Processor time, which other programs hardly disturb; on a GPU, the time until it has finished."""

    def now() -> float:
        if device == "cpu":
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()

    start = now()
    work()
    return now() - start


def sampled(
    run: Callable[[int], object], examples: int, budget: float, device: str
) -> tuple[float, int, int]:
    """Time `run(n)`, which handles n examples, once warm, on as many batches as fit in `budget` seconds.

    Returns the seconds scaled to all examples, the batches timed and the batches in all.
    """
    batches = math.ceil(examples / BATCH)
    run(BATCH)
    each = seconds_of(lambda: run(_WARM_UP * BATCH), device) / _WARM_UP
    timed = int(min(batches, max(_FEWEST, budget / each)))
    count = min(timed * BATCH, examples)
    return seconds_of(lambda: run(count), device) * examples / count, timed, batches


def peak_bytes(device: str) -> int:
    """This process's largest resident memory, or its largest allocation on the GPU."""
    if device != "cpu":
        return torch.cuda.max_memory_allocated()
    if sys.platform == "linux":  # There, `ru_maxrss` starts at the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
