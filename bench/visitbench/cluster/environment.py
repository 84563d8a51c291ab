"""The settings that keep Ray private. They must be in place before Ray is imported."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

USER_HOME = "BENCH_HOME"
_PREFIX = "bench-"
_LONGEST_TEMP = 22
"""Socket paths end at 107 bytes, which leaves Ray's folder 38; this is its parent's share."""

_PRIVATE = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    # `ray start` posts one report even after opting out.
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
    # Under `uv run`, Ray would upload the working directory.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
    "RAY_IGNORE_UNHANDLED_ERRORS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OMP_NUM_THREADS": "1",
}
_LOOPBACK = {
    # Despite its name, this is what gives a node the loopback address on Linux.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


@contextmanager
def private_environment(*, loopback: bool) -> Iterator[Path]:
    """Set this process up to start or join Ray. Yields a private folder that is deleted afterwards."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray was imported before its privacy settings were made")
    parent = tempfile.gettempdir()
    if len(parent) > _LONGEST_TEMP or not parent.isascii():
        parent = "/tmp"
    _remove_abandoned(Path(parent))
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with FileLock(folder / "owner.lock"):
            # Without this file in its HOME, Ray asks cloud metadata addresses which cloud it is on.
            (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
            os.environ.pop("RAY_ADDRESS", None)
            os.environ.update(_PRIVATE | (_LOOPBACK if loopback else {}), RAY_TMPDIR=name)
            os.environ[USER_HOME] = str(Path.home())
            yield folder


@contextmanager
def home_in(folder: Path) -> Iterator[None]:
    """Processes started meanwhile, which are Ray's own, take `folder` for their HOME."""
    os.environ["HOME"] = str(folder)
    try:
        yield
    finally:
        restore_home()


def keep_joblib_in_process() -> None:
    """Its worker processes would outlive a kill, and leave their inputs in /dev/shm. A trial has one core."""
    os.environ["JOBLIB_MULTIPROCESSING"] = "0"


def restore_home() -> None:
    """So that the driver and workers find the user's caches."""
    if USER_HOME in os.environ:
        os.environ["HOME"] = os.environ[USER_HOME]


def _remove_abandoned(parent: Path) -> None:
    """A killed run cannot delete its folder, which holds its workers' output."""
    for marker in parent.glob(f"{_PREFIX}*/ray_bootstrap_config.yaml"):
        try:
            if marker.stat().st_uid == os.getuid():
                with FileLock(marker.with_name("owner.lock"), timeout=0):
                    shutil.rmtree(marker.parent, ignore_errors=True)
        except (Timeout, OSError):
            continue
