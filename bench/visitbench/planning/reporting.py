"""Report settings, checked against a run so that a mistyped name is refused before any work is done."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from visitbench.core.errors import InputError, unknown
from visitbench.evaluation.grouping import Grouping, groupings_of
from visitbench.evaluation.objectives import OBJECTIVES, find_metric
from visitbench.planning.naming import find_model
from visitbench.planning.suite import Suite, load_suite, suite_name, validated
from visitbench.store.cohorts import read_cohort
from visitbench.store.records import ReportSettings, RunRecord
from visitbench.store.store import Store


def _with_whole_names(settings: ReportSettings, models: Iterable[str]) -> ReportSettings:
    models = list(models)
    ours = tuple(find_model(name, models) for name in settings.ours)
    titles = {find_model(name, models): title for name, title in settings.titles.items()}
    return settings.model_copy(update={"ours": ours, "titles": titles})


def _check(settings: ReportSettings, run: RunRecord, store: Store) -> None:
    """A metric or a grouping must suit one of the run's cohorts."""
    cohorts = [read_cohort(store, cohort.summary.digest) for cohort in run.cohorts]
    for name in settings.metrics:
        if not any(find_metric(cohort.schema, name) for cohort in cohorts):
            known = [m.name for c in cohorts for m in OBJECTIVES[c.schema.objective].standard(c.schema)]
            raise InputError(
                f"{unknown('metric', name, known)} A function of your own is written module:function."
            )
    for grouping in map(Grouping.parse, settings.groups):
        if not any(grouping.on(cohort) for cohort in cohorts):
            raise unknown(
                "group", grouping.name, [name for cohort in cohorts for name in groupings_of(cohort)]
            )


def suite_report(suite: Suite, run: RunRecord, store: Store) -> ReportSettings:
    """The suite's `[report]` table. It may name models and cohorts' metrics that this run left out."""
    if len(run.cohorts) == len(suite.cohorts):
        _check(suite.report, run, store)
    return _with_whole_names(suite.report, [*suite.models, *run.models])


def report_settings(
    run: RunRecord, store: Store, suite: str | None, options: Mapping[str, Any]
) -> ReportSettings:
    """The run's own, or those of a suite's file as it is now, changed by the options that are given."""
    is_file = suite is not None and suite_name(suite) != suite and Path(suite).is_file()
    usual = suite_report(load_suite(suite), run, store) if suite and is_file else run.report
    given = validated(ReportSettings, {key: value for key, value in options.items() if value}, "report")
    _check(given, run, store)
    given = _with_whole_names(given, run.models)
    changes = {key: getattr(given, key) for key, value in options.items() if value}
    return usual.model_copy(update=changes | {"titles": usual.titles | given.titles})
