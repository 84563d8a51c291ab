"""For notebooks: the commands as functions that give DataFrames."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from visitbench.apart import run_apart
from visitbench.cli.progress import TerminalWatcher
from visitbench.cluster.sweep import Where, run_suite
from visitbench.core.errors import InputError, unknown
from visitbench.core.loading import reference_to
from visitbench.core.names import Protocol
from visitbench.core.words import counted, split_list
from visitbench.planning.naming import find_model
from visitbench.planning.request import Request, prepare_cohorts
from visitbench.planning.settings import flatten
from visitbench.planning.suite import suite_name
from visitbench.report.build import write_report
from visitbench.report.formats import spreadsheet
from visitbench.report.patients import scoring_summary
from visitbench.results.export import cohort_table, prediction_tables
from visitbench.results.new_scores import score_tables
from visitbench.results.reported import scored_runs
from visitbench.results.runs import load_results
from visitbench.results.scores import ScoreRow, SummaryRow, score_rows, score_run, summary_rows
from visitbench.results.status import run_status
from visitbench.results.trained import find_trained
from visitbench.store.cohorts import read_cohort
from visitbench.store.opening import create_store
from visitbench.store.records import Strategy

__all__ = ["InputError", "cohort", "predict", "predictions", "report", "run", "scores", "summary"]
Paths = str | Path | Iterable[str | Path]


def run(
    suite: str | Path,
    *,
    data: Paths = (),
    test_data: Paths = (),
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
        test_data=_paths(test_data),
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


def cohort(
    suite: str | Path,
    *,
    data: Paths = (),
    reference: str | Path | None = None,
    out: str | Path = "results",
    settings: Mapping[str, Any] = {},
    protocol: Protocol = "clean",
) -> pd.DataFrame:
    """A row for each example, with its IDs, inputs, targets and attributes. It trains nothing.

    Given only the name of a finished run, it returns that run's cohorts.
    """
    store = create_store(Path(out))
    if not (data or settings) and protocol == "clean" and (earlier := store.run(suite_name(str(suite)))):
        summaries = {record.name: record.summary for record in earlier.cohorts}
    else:
        folder = Path(reference) if reference else None
        request = Request(str(suite), _paths(data), folder, settings=_settings(settings), protocol=protocol)
        summaries, _ = prepare_cohorts(request, list(request.suite.cohorts), store)
    tables = (cohort_table(name, read_cohort(store, found.digest)) for name, found in summaries.items())
    return pd.concat([_frame([table]) for table in tables], ignore_index=True)


def predictions(
    suite: str | Path,
    *,
    out: str | Path = "results",
    model: str | None = None,
    cohort: str | None = None,
    split: int | None = None,
) -> pd.DataFrame:
    """The rows of `bench export`: cohort, model, split, patient_id, visit_id, label, score, truth."""
    (results,) = load_results(Path(out), str(suite))
    if cohort not in (None, *(names := [record.name for record in results.run.cohorts])):
        raise unknown("cohort", str(cohort), names)
    model = model and find_model(model, results.run.models)

    def wanted(*place: object) -> bool:
        return all(asked in (None, own) for asked, own in zip((cohort, model, split), place, strict=True))

    return _frame(prediction_tables(results, wanted))


def predict(
    suite: str | Path,
    data: Paths,
    *,
    model: str | None = None,
    cohort: str | None = None,
    split: int = 0,
    reference: str | Path | None = None,
    out: str | Path = "results",
    settings: Mapping[str, Any] = {},
) -> pd.DataFrame:
    """The rows of `bench predict`: patient_id, visit_id, label, score, name, predicted, truth."""
    (results,) = load_results(Path(out), str(suite))
    trained = find_trained(results, model, cohort, split)
    new = trained.read_patients(_paths(data), Path(reference) if reference else None, _settings(settings))
    found = _frame(score_tables(trained.predictor(print), new, trained.cohort.summary.names))
    print(*scoring_summary(trained, new), sep="\n")
    return found


def report(
    suite: str | Path,
    *,
    out: str | Path = "results",
    ours: str | Iterable[str] = (),
    metrics: str | Iterable[str | Callable[..., float]] = (),
    groups: str | Iterable[str] = (),
    titles: Mapping[str, str] = {},
    corrected: bool = True,
) -> dict[str, pd.DataFrame]:
    """`bench report`, returning each table by the name of its files. A metric may be a function."""
    if not isinstance(metrics, str):
        metrics = [metric if isinstance(metric, str) else reference_to(metric) for metric in metrics]
    options = {"ours": ours, "metrics": metrics, "groups": groups, "titles": titles}
    with scored_runs(Path(out), str(suite), options, corrected) as runs:
        (written,) = write_report(runs, joined=False)
    grids = {table.name: spreadsheet.rows_of(table) for table in written.tables}
    return {name: pd.DataFrame(rows, columns=header) for name, (header, *rows) in grids.items()}


def _frame(tables: Iterable[pa.Table]) -> pd.DataFrame:
    """Repeated texts come as plain text, so that merging and grouping hold no surprise."""
    return pa.concat_tables(map(_as_plain_text, tables)).to_pandas()


def _as_plain_text(table: pa.Table) -> pa.Table:
    """pandas takes such columns from Arrow without a copy."""
    fields = (
        field.with_type(pa.large_string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    )
    return table.cast(pa.schema(fields))


def _paths(data: Paths) -> list[Path]:
    return [Path(path) for path in ([data] if isinstance(data, str | Path) else data)]


def _settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With dotted keys, NumPy's numbers as Python's, and paths as text."""
    flat = {
        key: value.item() if hasattr(value, "item") else value for key, value in flatten(settings).items()
    }
    return {key: str(value) if isinstance(value, Path) else value for key, value in flat.items()}
