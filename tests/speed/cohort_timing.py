"""What the cohort benchmarks share: made-up MIMIC files, and the race against `gzip -dc`."""

import argparse
import gzip
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.files import new_folder

_BENCH = Path(sys.executable).with_name("bench")
_FIRST_ADMISSION = 10_000_000


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_bytes: int


def lines(*cells: object) -> bytes:
    """CSV rows, from arrays and from strings that every row shares."""
    texts = [cell if isinstance(cell, str) else pa.array(cell).cast(pa.string()) for cell in cells]
    rows = pc.binary_join_element_wise(pc.binary_join_element_wise(*texts, ","), "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer().to_pybytes()


def packed(content: bytes) -> bytes:
    return gzip.compress(content, 1)


def write(path: Path, header: str, members: Iterable[bytes]) -> None:
    """A gzip file may be several packed members, end to end."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(packed(",".join(f'"{name}"' for name in header.split()).encode() + b"\n"))
        file.writelines(members)


def write_admissions(folder: Path, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return each admission's patient, ID and start. A patient has about two."""
    patients, ids = (
        np.sort(rng.integers(count * 6 // 10, size=count)),
        _FIRST_ADMISSION + rng.permutation(count),
    )
    start = np.datetime64("2100-01-01T00:00:00") + 60 * rng.integers(50_000_000, size=count)
    rows = lines(np.arange(count), patients, ids, start, start + 400_000, '"EMERGENCY","SEPSIS"')
    header = "ROW_ID SUBJECT_ID HADM_ID ADMITTIME DISCHTIME ADMISSION_TYPE DIAGNOSIS"
    write(folder / "ADMISSIONS.csv.gz", header, [packed(rows)])
    return patients, ids, start


def _timed(command: list[object], output: Path) -> Run:
    with output.open("wb") as file:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    peak = usage.ru_maxrss * (1024 if sys.platform == "linux" else 1)
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def race(
    suite: str, tables: list[str], unit: str, default: int, generate: Callable[[Path, int], object]
) -> None:
    parser = argparse.ArgumentParser(description=f"Time `bench cohort --suite {suite}` against `gzip -dc`.")
    parser.add_argument(f"--{unit}", type=int, default=default, dest="size")
    parser.add_argument(
        "--folder", type=Path, default=Path(gettempdir(), "visitbench-speed"), help="keeps the inputs"
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    data = options.folder / f"{suite}-{options.size}"
    if not data.is_dir():
        with new_folder(data) as draft:
            generate(draft, options.size)
        # A child's peak memory starts at its parent's, so the timing is done by a fresh process.
        os.execv(sys.executable, sys.orig_argv)

    files = [data / f"{table}.csv.gz" for table in tables]
    runs: dict[str, list[Run]] = {"gzip -dc": [], "bench cohort": [], "bench cohort, cached": []}
    for _ in range(options.repeats):
        with TemporaryDirectory(dir=options.folder) as scratch:
            printed = Path(scratch, "printed.json")
            command = [
                _BENCH,
                "cohort",
                "--suite",
                suite,
                "--data",
                data,
                "--out",
                Path(scratch, "out"),
                "--json",
            ]
            runs["gzip -dc"].append(_timed(["gzip", "-dc", *files], Path(os.devnull)))
            runs["bench cohort"].append(_timed(command, printed))
            runs["bench cohort, cached"].append(_timed(command, printed))
            cohort = json.loads(printed.read_text())["cohorts"][0]

    print(
        f"{cohort['steps'][0]['count']:,} {unit}, {sum(file.stat().st_size for file in files) / 1e6:,.0f} "
        "MB packed:",
        end=" ",
    )
    print(f"{cohort['patients']:,} patients, {cohort['examples']:,} examples. Best of {options.repeats}.")
    print(f"{'':22}{'seconds':>9}{'x gzip':>8}{'CPU seconds':>13}{'peak MB':>9}")
    for name, timings in runs.items():
        best, floor = min(timings), min(runs["gzip -dc"]).seconds
        peak = "" if name == "gzip -dc" else f"{max(run.peak_bytes for run in timings) / 1e6:,.0f}"
        print(
            f"{name:22}{best.seconds:9.2f}{best.seconds / floor:8.2f}{best.processor_seconds:13.2f}{peak:>9}"
        )
