"""The runs that a report is about, scored as its options ask."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from visitbench.core.errors import InputError
from visitbench.planning.reporting import report_settings
from visitbench.planning.suite import suite_name
from visitbench.results.runs import Results, load_results
from visitbench.results.scores import CohortScores, score_run
from visitbench.store.opening import open_store


@contextmanager
def scored_runs(
    out: Path, suite: str | None, options: Mapping[str, Any], corrected: bool
) -> Iterator[list[tuple[Results, list[CohortScores]]]]:
    """A run that ends meanwhile waits to write its own files until this block has written the report's."""
    store = open_store(out)
    with ExitStack() as locks:
        for name in store.run_names():
            if suite is None or name == suite_name(suite):
                locks.enter_context(store.output_lock(name))
        yield _scored(out, suite, options, corrected)


def _scored(
    out: Path, suite: str | None, options: Mapping[str, Any], corrected: bool
) -> list[tuple[Results, list[CohortScores]]]:
    runs, settings = load_results(out, suite), []
    for results in runs:
        try:
            settings.append(report_settings(results.run, results.store, suite, options))
        except InputError as error:
            if len(runs) == 1:
                raise
            raise InputError(f"{results.run.name}: {error} To report on one run, give --suite.") from None
    return [
        (results, score_run(results, corrected, own)) for results, own in zip(runs, settings, strict=True)
    ]
