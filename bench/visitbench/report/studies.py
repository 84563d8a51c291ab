"""A run's scored cohorts as studies."""

from collections.abc import Iterable

from visitbench.report.papers.caveats import departures
from visitbench.report.study import Study
from visitbench.results.scores import CohortScores


def studies_of(scores: Iterable[CohortScores]) -> list[Study]:
    return [Study(cohort, departures(Study(cohort))) for cohort in scores]
