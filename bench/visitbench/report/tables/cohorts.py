"""What the cohorts hold: their sizes, and the count at every filter."""

from collections.abc import Mapping

from visitbench.core.words import listed, unique
from visitbench.report.study import Study
from visitbench.report.table import Cell, Column, Row, Table, number


def _figures(study: Study) -> dict[str, float]:
    summary = study.cohort.summary
    mapped = {} if summary.coverage is None else {"Share of drug codes mapped": summary.coverage}
    sizes = {"Patients": summary.patients, "Examples": summary.examples, "Labels": summary.labels}
    return sizes | summary.statistics | mapped


def attributed_caveats(studies: Mapping[str, Study]) -> list[str]:
    """Each caveat once, with the studies that it concerns unless it concerns them all."""
    found = []
    for caveat in unique(caveat for study in studies.values() for caveat in study.caveats):
        names = [name for name, study in studies.items() if caveat in study.caveats]
        found.append(caveat if len(names) == len(studies) else f"[{listed(names)}] {caveat}")
    return found


def statistics(name: str, studies: Mapping[str, Study]) -> Table:
    """A column for each study, under its key."""
    figures = [_figures(study) for study in studies.values()]
    rows = [
        Row([Cell(figure), *(number(found.get(figure)) for found in figures)])
        for figure in unique(figure for found in figures for figure in found)
    ]
    columns = [Column("Statistic", numeric=False), *map(Column, studies)]
    caption = " ".join(study.setting for study in studies.values())
    return Table(name, "Statistics of the cohorts", caption, columns, rows, (), attributed_caveats(studies))


def filters(study: Study) -> Table:
    columns = [Column("Step", numeric=False, prose=True), Column("Unit", numeric=False)]
    columns += [Column("Kept"), Column("Dropped")]
    rows = [
        Row([Cell(step.name), Cell(step.unit), number(step.count), number(step.dropped)])
        for step in (*study.cohort.summary.steps, *study.cohort.design.steps)
    ]
    return Table(
        study.stem("filters"), "What each filter kept", study.setting, columns, rows, (), study.caveats
    )
