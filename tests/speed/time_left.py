"""How right the time left is: `python -m tests.speed.time_left SUITE [--data DIR]`."""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

from visitbench.cluster.sweep import Watcher, Where, run_suite
from visitbench.planning.estimates import seconds_left
from visitbench.planning.planner import Planner
from visitbench.planning.request import Request

_LAST_SECONDS = 5
"""An estimate of the last few seconds is never within a factor of two, and nobody waits for it."""


class Sampler(Watcher):
    @contextmanager
    def training(self, planner: Planner, local: bool) -> Iterator[None]:
        start, ended, said = time.monotonic(), Event(), {}

        def sample() -> None:
            slots = 1
            while not ended.wait(1):
                slots = max(slots, len(planner.running))
                said[time.monotonic() - start] = seconds_left(planner, slots) or 0

        thread = Thread(target=sample, daemon=True)
        thread.start()
        yield
        ended.set()
        thread.join()
        whole = time.monotonic() - start
        ratios = [left / (whole - at) for at, left in said.items() if whole / 4 <= at < whole - _LAST_SECONDS]
        print(
            f"From a quarter of {whole:.0f} s on, it said {min(ratios):.2f} to {max(ratios):.2f} times "
            "the truth."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("--data", type=Path, nargs="*", default=[])
    parser.add_argument("--splits", type=int)
    parser.add_argument("--cpus", type=int)
    options = parser.parse_args()
    with TemporaryDirectory() as out:
        request = Request(options.suite, options.data, splits=options.splits)
        run_suite(request, Path(out), Where(cpus=options.cpus), Sampler())


if __name__ == "__main__":
    main()
