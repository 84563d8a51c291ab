"""What a process keeps between training steps."""

import ctypes
import os
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@cache
def tune_memory() -> None:
    # oneDNN's compiled kernels: enough for one network, but not for all that a reused worker has trained.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "256")
    # glibc should keep what one step frees for the next, which would otherwise fault every page in again.
    if glibc := _glibc():
        glibc.mallopt(_TRIM_THRESHOLD, 2**30)
        glibc.mallopt(_MMAP_THRESHOLD, 2**25)


def release_freed_memory() -> None:
    """Within a long step, small lasting objects split up what tensors free, and glibc cannot reuse it."""
    if glibc := _glibc():
        glibc.malloc_trim(0)
