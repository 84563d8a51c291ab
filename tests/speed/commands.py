"""Each command and notebook call, at MEPS's size and ten times it: `python -m tests.speed.commands`."""

import argparse
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory
from threading import Event, Thread

import psutil

from tests.harness import finish, start

_RUN = "--suite prescriptions"
_INPUTS = "drugs+diagnoses+procedures+age+sex"
_COHORT = f"{_RUN} --data data --set cohort.inputs={_INPUTS}"
_MODELS = "popularity,logistic,boosting,carry,retain,ensemble"
_SWEEP = f"run {_COHORT} --models {_MODELS} --splits 1 --set epochs=1"
_TASKS = ("medications", "diagnoses", "outcome", "readmission")
COMMANDS = {
    "--help": "--help",
    "list": "list",
    "simulate": "simulate data --patients {patients}",
    **{f"cohort, {task}": f"cohort --suite {task} --data data" for task in _TASKS},
    "cohort": f"cohort {_COHORT}",
    "cohort, cached": f"cohort {_COHORT}",
    "run": _SWEEP,
    "run, finished": _SWEEP,
    "status": f"status {_RUN}",
    "report": f"report {_RUN}",
    "report, groups": f"report {_RUN} --groups sex,age,history",
    "export": f"export {_RUN} --to all.parquet",
    "export, examples": f"export {_RUN} --examples",
    "predict": f"predict {_RUN} --model carry --data data --to new.parquet",
    "explain": f"explain {_RUN} --model retain",
}
CALLS = {
    "cohort": "",
    "run": (
        f"data='data', models='{_MODELS}', splits=1, settings={{'epochs': 1, 'cohort.inputs': '{_INPUTS}'}}"
    ),
    "summary": "",
    "report": "groups='sex,age,history'",
    "predictions": "model='carry'",
    "predict": "'data', model='carry'",
}
"""The arguments of `visitbench.api`'s functions after the suite. They find the commands' finished run."""


def measure(process: subprocess.Popen) -> tuple[float, int]:
    """Seconds, and the peak resident bytes of the largest process: for `run`, a worker. Linux only."""
    began, peaks, ended = time.perf_counter(), [0], Event()

    def watch() -> None:
        while not ended.wait(0.1):
            with suppress(psutil.Error, OSError):
                for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peaks.extend(1024 * int(found) for found in re.findall(r"VmHWM:\s*(\d+)", status))

    Thread(target=watch, daemon=True).start()
    finish(process, timeout=None)
    ended.set()
    return time.perf_counter() - began, max(peaks)


def _show(name: str, process: subprocess.Popen) -> None:
    seconds, peak = measure(process)
    print(f"{name:20}{seconds:8.2f}{peak / 1e6:9,.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, nargs="+", default=[16_624, 166_240])
    for patients in parser.parse_args().patients:
        print(f"\n{patients:,} patients{'seconds':>13}{'peak MB':>9}")
        with TemporaryDirectory() as scratch:
            for name, command in COMMANDS.items():
                _show(name, start(*command.format(patients=patients).split(), cwd=scratch))
            for name, arguments in CALLS.items():
                call = f"from visitbench import api; api.{name}('prescriptions', {arguments})"
                python = [sys.executable, "-c", call]
                _show(
                    f"api.{name}", subprocess.Popen(python, cwd=scratch, stdout=PIPE, stderr=PIPE, text=True)
                )
