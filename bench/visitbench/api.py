"""For notebooks: run a suite, and get its scores as a DataFrame."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from visitbench.apart import run_apart
from visitbench.cli.progress import TerminalWatcher
from visitbench.cluster.sweep import Where, run_suite
from visitbench.core.errors import InputError
from visitbench.core.names import Protocol
from visitbench.core.words import counted
from visitbench.planning.request import Request
from visitbench.planning.settings import flatten, split_list
from visitbench.results.runs import load_results
from visitbench.results.scores import ScoreRow, SummaryRow, score_rows, score_run, summary_rows
from visitbench.results.status import run_status
from visitbench.store.records import Strategy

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
    search: Strategy | None = None,
    trials: int | None = None,
    settings: Mapping[str, Any] = {},
    protocol: Protocol = "clean",
    gpus: int | None = None,
    cpus: int | None = None,
    address: str | None = None,
    local: bool = False,
) -> pd.DataFrame:
    """`bench run`, returning `scores`. Bad input raises `InputError`; failed trials give a warning.

    Unless `local`, it runs in a process of its own, so it sees the latest edit of a model's file, and Ray's
    privacy settings hold whatever the notebook has imported.
    """
    request = Request(
        suite_name=str(suite),
        data=_paths(data),
        reference=Path(reference) if reference else None,
        name=name,
        models=split_list(models) if isinstance(models, str) else list(models),
        splits=splits,
        seed=seed,
        search=search,
        trials=trials,
        settings=_settings(settings),
        protocol=protocol,
    )
    where = Where(cpus, gpus, address, local)
    results = (run_suite if local else run_apart)(request, Path(out), where, TerminalWatcher(request))
    if failures := run_status(results)["failures"]:
        first = failures[0]
        warnings.warn(
            f"{counted(len(failures), 'trial')} failed. The first was {first['model']}: {first['cause']} "
            f"({first['traceback']})",
            stacklevel=2,
        )
    return pd.DataFrame(score_rows(score_run(results)), columns=ScoreRow._fields)


def scores(suite: str | Path, *, out: str | Path = "results") -> pd.DataFrame:
    """The rows of `scores.csv`: cohort, model, split, metric, value, n. `suite` may be a run's name."""
    (results,) = load_results(Path(out), str(suite))
    return pd.DataFrame(score_rows(score_run(results)), columns=ScoreRow._fields)


def summary(suite: str | Path, *, out: str | Path = "results", corrected: bool = True) -> pd.DataFrame:
    """The rows of `summary.csv`: cohort, model, metric, mean, ci_low, ci_high, splits."""
    (results,) = load_results(Path(out), str(suite))
    return pd.DataFrame(summary_rows(score_run(results, corrected)), columns=SummaryRow._fields)


def _paths(data: str | Path | Iterable[str | Path]) -> list[Path]:
    return [Path(path) for path in ([data] if isinstance(data, str | Path) else data)]


def _settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With dotted keys, NumPy's numbers as Python's, and paths as text."""
    flat = {
        key: value.item() if hasattr(value, "item") else value for key, value in flatten(settings).items()
    }
    return {key: str(value) if isinstance(value, Path) else value for key, value in flat.items()}
