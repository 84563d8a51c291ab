"""Two ways to run a sweep in a test: in this process without Ray, and as the real command."""

import csv
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from visitbench.cluster.sweep import run_here
from visitbench.planning.plan import make_plan
from visitbench.planning.planner import Planner
from visitbench.planning.request import Request
from visitbench.results.session import recording
from visitbench.store.opening import create_store

ROOT = Path(__file__).resolve().parents[1]
QUICK = "tests.stand_ins:Quick"


def planner_for(data, out, suite="prescriptions", **changes):
    store = create_store(out)
    request = Request(str(suite), [data] if data else [], **{"models": [QUICK], "splits": 1, **changes})
    return Planner(make_plan(request, store), store)


def sweep(data, out, **changes):
    """Returns the jobs that were tried."""
    planner, jobs = planner_for(data, out, **changes), []
    with recording(planner):
        while job := planner.take():
            jobs.append(job)
            run_here(planner, job)
    return jobs


def start(*arguments, cwd=ROOT, env=None, before=(), **options):
    command = [*before, sys.executable, "-P", "-m", "visitbench", *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    return subprocess.Popen(command, cwd=cwd, env=environment, text=True, **options)


def finish(process, status=0, timeout=400):
    try:
        out, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == status, out + errors
    return out + errors


def bench(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def stored_trials(out):
    """When each finished trial finished, by its key. A rerun would change it."""
    paths = out.glob(".store/trials/*/[0-9a-f]*/record.json")
    return {path.parent.name: json.loads(path.read_bytes())["content"]["finished_at"] for path in paths}


def fits(log):
    return [json.loads(text) for path in log.iterdir() if (text := path.read_text())]


def alive(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if lives(process)]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
