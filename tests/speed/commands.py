"""Every command, whole, at the ARCI paper's size and ten times it: `python -m tests.speed.commands`."""

import argparse
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import psutil

from tests.harness import finish, start

_RUN = "--suite prescriptions --out results"
_SWEEP = f"run {_RUN} --data data --models popularity,logistic,retain,arci --splits 2 --set epochs=2"
COMMANDS = {
    "--help": "--help",
    "list": "list",
    "simulate": "simulate data --patients {patients}",
    "cohort": f"cohort {_RUN} --data data",
    "cohort, cached": f"cohort {_RUN} --data data",
    "run": _SWEEP,
    "run, finished": _SWEEP,
    "status": f"status {_RUN}",
    "report": f"report {_RUN}",
    "export": f"export {_RUN} --to all.parquet",
    "predict": f"predict {_RUN} --data data --to new.parquet",
    "explain": f"explain {_RUN}",
}


def measure(arguments: list[str], folder: str) -> tuple[float, int]:
    """Seconds, and the peak resident bytes of the largest process: for `run`, a worker. Linux only."""
    began, peaks, ended = time.perf_counter(), [0], Event()
    process = start(*arguments, cwd=folder, stdout=subprocess.PIPE)

    def watch() -> None:
        while not ended.wait(0.1):
            with suppress(psutil.Error, OSError):
                for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peaks.extend(1024 * int(found) for found in re.findall(r"VmHWM:\s*(\d+)", status))

    Thread(target=watch, daemon=True).start()
    finish(process)
    ended.set()
    return time.perf_counter() - began, max(peaks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, nargs="+", default=[6442, 64420])
    for patients in parser.parse_args().patients:
        print(f"\n{patients:,} patients{'seconds':>13}{'peak MB':>9}")
        with TemporaryDirectory() as scratch:
            for name, command in COMMANDS.items():
                seconds, peak = measure(command.format(patients=patients).split(), scratch)
                print(f"{name:20}{seconds:8.2f}{peak / 1e6:9,.0f}", flush=True)
