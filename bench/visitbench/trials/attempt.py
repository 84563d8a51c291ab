"""A worker's try at a trial: whatever goes wrong becomes an outcome, with its details kept private."""

import errno
import os
import re
import traceback
from bdb import BdbQuit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from visitbench.core.context import Paused
from visitbench.core.errors import InputError, TrialError, type_and_place
from visitbench.store.records import Failure, TrialSpec
from visitbench.store.store import Store

Outcome = Literal["done", "failed", "died", "timed out", "out of memory", "disk full"]
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GPU_FULL = re.compile(r"CUDA.*out of memory|CU\w+_ALLOC(ATION)?_FAILED")
"""torch's allocator, CUDA, cuBLAS and cuDNN each say it their own way."""


@dataclass(frozen=True)
class Job:
    spec: TrialSpec
    parts: int = 1
    pause_after: int | None = None


def disk_is_full(error: BaseException | None) -> bool:
    """Libraries wrap the system's error in their own, or keep only its text."""
    return error is not None and (
        any(os.strerror(code) in str(error) for code in _FULL) or disk_is_full(error.__context__)
    )


def attempt(work: Callable[[], object], key: str, store: Store) -> Outcome:
    try:
        work()
        return "done"
    except Paused:
        return "done"
    except BdbQuit:
        raise KeyboardInterrupt from None  # Quitting a debugger stops the run.
    except (Exception, SystemExit) as error:
        if disk_is_full(error):
            return "disk full"
        cause = str(error) if isinstance(error, TrialError | InputError) else type_and_place(error)
        outcome: Outcome = "out of memory" if _GPU_FULL.search(str(error)) else "failed"
        failure = Failure(cause=cause, traceback=traceback.format_exc())
    try:
        store.write_failure(key, failure)
    except OSError as error:
        if disk_is_full(error):
            return "disk full"
        raise
    return outcome
