"""The runs that a report is about, scored as its options ask."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from visitbench.core.errors import InputError
from visitbench.planning.reporting import report_settings
from visitbench.results.runs import Results, load_results
from visitbench.results.scores import CohortScores, score_run


def scored_runs(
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
