"""For notebooks: run a suite, and get its scores as a DataFrame."""

import json
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd

from visitbench.core.errors import InputError
from visitbench.core.settings import Protocol
from visitbench.sweep.records import Search
from visitbench.sweep.request import Request
from visitbench.sweep.results import load_results
from visitbench.sweep.scores import ScoreRow, SummaryRow, score_rows, summary_rows

__all__ = ["InputError", "run", "scores", "summary"]


def run(
    suite: str | Path,
    *,
    data: str | Path | Iterable[str | Path] = (),
    reference: str | Path | None = None,
    out: str | Path = "results",
    name: str | None = None,
    models: str | Iterable[str] = (),
    splits: int | None = None,
    seed: int | None = None,
    search: Search | None = None,
    trials: int | None = None,
    settings: Mapping[str, Any] = {},
    protocol: Protocol = "clean",
    gpus: int | None = None,
    cpus: int | None = None,
    address: str | None = None,
) -> pd.DataFrame:
    """`bench run`, returning `scores`. Bad input raises `InputError`; failed trials give a warning.

    It runs in a process of its own, so it sees the latest edit of a model's file, and Ray's privacy
    settings hold whatever the notebook has imported.
    """
    options = {
        "suite": suite,
        "reference": reference,
        "out": out,
        "name": name,
        "splits": splits,
        "seed": seed,
    }
    options |= {"search": search, "trials": trials, "protocol": protocol, "gpus": gpus, "cpus": cpus}
    options |= {"address": address, "models": models if isinstance(models, str) else ",".join(models) or None}
    arguments = [f"--{option}={value}" for option, value in options.items() if value is not None]
    arguments += [f"--data={path}" for path in ([data] if isinstance(data, str | Path) else data)]
    arguments += [f"--set={key}={json.dumps(value, default=_plain)}" for key, value in settings.items()]
    status, message = _bench("run", *arguments)
    if status == 2:
        raise InputError(message.rpartition("Error: ")[2])
    if status and "trials failed" not in message and "trial failed" not in message:
        raise RuntimeError(message)
    if status:
        warnings.warn(message, stacklevel=2)
    return scores(Request(str(suite), name=name, protocol=protocol).run_name, out=out)


def scores(suite: str | Path, *, out: str | Path = "results") -> pd.DataFrame:
    """The rows of `scores.csv`: cohort, model, split, metric, value, n. `suite` may be a run's name."""
    return pd.DataFrame(_rows(suite, out), columns=ScoreRow._fields)


def summary(suite: str | Path, *, out: str | Path = "results", corrected: bool = True) -> pd.DataFrame:
    """The rows of `summary.csv`: cohort, model, metric, mean, ci_low, ci_high, splits."""
    return pd.DataFrame(summary_rows(_rows(suite, out), corrected), columns=SummaryRow._fields)


def _rows(suite: str | Path, out: str | Path) -> list[ScoreRow]:
    return score_rows(load_results(Path(out), str(suite))[0])


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's; anything else, such as a path, as text."""
    return value.item() if hasattr(value, "item") else str(value)


def _bench(*arguments: str) -> tuple[int, str]:
    command = [sys.executable, "-P", "-m", "visitbench", *arguments]
    with TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            try:
                for line in process.stdout or ():
                    print(line, end="")
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)
                process.communicate()
                raise
        errors.seek(0)
        return process.returncode, errors.read().strip()
