"""What runs in a Ray worker."""

import ctypes
import gc
import os
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from visitbench.cluster.environment import restore_home
from visitbench.store.records import TrialSpec
from visitbench.store.store import Store

_SET_PARENT_DEATH_SIGNAL = 1


@dataclass(frozen=True)
class Order:
    """A trial as it travels: settings and paths, never patient data."""

    spec: TrialSpec
    parts: int
    store: Store
    folder: Path
    """The user's working directory, where their models are."""
    cuda: bool
    workers: int


def settle_in(order: Order) -> None:
    if sys.platform == "linux":
        # Otherwise a killed run's workers live, and write, for another minute.
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    enter_users_folders(order.folder)


def enter_users_folders(working: Path) -> None:
    """Their HOME for caches, and their working directory for models, where this machine has it."""
    restore_home()
    with suppress(OSError):
        os.chdir(working)


def release_gpu() -> None:
    """Give a shared card's memory back. After some errors CUDA is unusable, and only a new process helps."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        gc.collect()
        try:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        except RuntimeError:
            os._exit(1)
