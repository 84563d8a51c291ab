"""Seeded faults in a searched sweep on three local nodes: `python -m tests.cluster.soak [--faults 100]`.

It must end with the scores of an undisturbed run, no finished trial run again, no hang and no process left.
"""

import argparse
import random
import secrets
import socket
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.harness import alive, bench, fits, start, stored_trials, sweep

MODEL, NODES, SPLITS_A_FAULT = "tests.stand_ins:Soaked", 3, 2


class Soak:
    """Restarts whatever has ended, as a user or a scheduler would."""

    def __init__(self, folder, splits, seed):
        self.folder, self.splits, self.rng = folder, splits, random.Random(seed)
        self.env = {"RAY_AUTH_TOKEN": secrets.token_hex(), "BENCH_LOGICAL_RESOURCES": 1, "SOAK": folder}
        self.env |= {"FIT_LOG": folder / "log", "PYTHONUNBUFFERED": 1}
        self.nodes, self.driver, self.port = [None] * NODES, None, 0
        self.family, self.finished, self.counts = set(), {}, Counter()

    def _start(self, name, *arguments):
        with (self.folder / f"{name}.txt").open("a") as said:
            return start(*arguments, env=self.env | {"NODE": name}, stdout=said, stderr=subprocess.STDOUT)

    def _start_node(self, number):
        role = ["--address", f"127.0.0.1:{self.port}"] if number else ["--port", self.port]
        self.nodes[number] = self._start(
            str(number), "node", "--host", "127.0.0.1", "--cpus", 1, "--gpus", 1, *role
        )

    def stop_nodes(self):
        for node in filter(None, reversed(self.nodes)):
            node.terminate()
            node.wait(90)
        self.nodes = [None] * NODES

    def tend(self):
        if self.nodes[0] is None or self.nodes[0].poll() is not None:
            if self.driver:
                self.driver.wait(60)
            self.stop_nodes()
            with socket.create_server(("127.0.0.1", 0)) as free:
                self.port = free.getsockname()[1]
        for number, node in enumerate(self.nodes):
            if node is None or node.poll() is not None:
                self._start_node(number)
        if self.driver is None or self.driver.poll() not in (None, 0):
            self.counts["runs started"] += 1
            run = ["run", "--suite", "prescriptions", "--data", self.folder / "data", "--models", MODEL]
            run += ["--out", self.folder / "soaked", "--search", "greedy", "--splits", self.splits]
            self.driver = self._start("run", *run, "--address", f"127.0.0.1:{self.port}", "--nodes", NODES)
        self.family.update(psutil.Process().children(recursive=True))

    def until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, (self.folder / "run.txt").read_text()[-3000:]
            self.tend()
            time.sleep(0.25)

    def note_trials(self):
        for key, finished_at in stored_trials(self.folder / "soaked").items():
            self.counts["finished trials run again"] += self.finished.get(key, finished_at) != finished_at
            self.finished[key] = finished_at

    def await_work(self):
        """Returns the latest fit, once a trial that began after this call has ended."""
        self.tend()
        log, now = self.folder / "log", time.time()

        def later():
            return [fit for fit in fits(log) if fit["start"] > now]

        for path in log.iterdir():
            path.unlink()
        self.until(later)
        self.note_trials()
        time.sleep(self.rng.random())
        return later()[-1]

    def _kill(self, processes):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs([process for process in processes if not isinstance(process, subprocess.Popen)], 2)

    def _members(self, node):
        return psutil.Process(node.pid).children(recursive=True)

    def _some_node(self):
        return self.rng.choice([node for node in self.nodes if node.poll() is None and self._raylet(node)])

    def _raylet(self, node):
        return [member for member in alive(self._members(node)) if member.name() == "raylet"]

    # The faults. Each gets the latest fit.

    def driver_killed(self, fit):
        self.driver.kill()
        self.driver.wait()

    def worker_killed(self, fit):
        self._kill([member for member in psutil.Process().children(True) if member.pid == fit["pid"]])

    def raylet_killed(self, fit):
        node = self._some_node()
        self._kill(self._raylet(node))
        node.wait(90)

    def node_killed(self, fit):
        node = self._some_node()
        self._kill([node, *self._members(node)])
        node.wait()

    def bad_card(self, fit):
        flag = self.folder / f"bad-card-{fit['node']}"
        flag.write_text("")
        self.until(lambda: len(flag.read_text()) >= 2 or time.time() - fit["end"] > 15)
        self.counts["trials that met a bad card"] += len(flag.read_text())
        flag.unlink()

    def full_disk(self, fit):
        (self.folder / "full-disk").touch()
        assert self.driver.wait(90) == 1
        (self.folder / "full-disk").unlink()

    def run(self, faults):
        kinds = (self.driver_killed, self.worker_killed, self.raylet_killed, self.node_killed)
        for number in range(faults):
            fit, fault = self.await_work(), self.rng.choice((*kinds, self.bad_card, self.full_disk))
            print(f"{number + 1}: {fault.__name__}, after {len(self.finished):,} trials", flush=True)
            self.counts[fault.__name__] += 1
            fault(fit)
        (self.folder / "hurry").touch()
        self.until(lambda: self.driver.poll() == 0, seconds=900)
        self.note_trials()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder, splits = Path(name), 5 + SPLITS_A_FAULT * options.faults
        (folder / "log").mkdir()
        bench("simulate", folder / "data", "--patients", 50)
        soak = Soak(folder, splits, options.seed)
        try:
            soak.run(options.faults)
        finally:
            soak.driver.kill()
            soak.stop_nodes()
        left = alive(psutil.wait_procs(soak.family, timeout=90)[1])
        sweep(folder / "data", folder / "calm", models=[MODEL], search="greedy", splits=splits)
        soaked, calm = ((folder / out / "prescriptions/scores.csv").read_text() for out in ("soaked", "calm"))
    print(f"{len(soak.finished):,} trials; {len(left)} processes left; equal scores: {soaked == calm}")
    print(*(f"{name}: {count}" for name, count in sorted(soak.counts.items())), sep="\n")
    return int(bool(left or soaked != calm or soak.counts["finished trials run again"]))


if __name__ == "__main__":
    raise SystemExit(main())
