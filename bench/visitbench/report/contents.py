"""Which tables and figures a run gets, and in what order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from visitbench.report.figures.canvas import Drawing, styled
from visitbench.report.figures.flow import flow
from visitbench.report.figures.groups import groups_figure
from visitbench.report.figures.reliability import reliability_figure
from visitbench.report.figures.roc import roc
from visitbench.report.figures.scores import scores
from visitbench.report.figures.training import cost, learning_curves, search_progress
from visitbench.report.methods import methods
from visitbench.report.papers.intents import heads_and_intents
from visitbench.report.papers.printed import beside_paper
from visitbench.report.papers.sweeps import heads, losses
from visitbench.report.study import Study
from visitbench.report.table import Table
from visitbench.report.tables.audits import controls, ours_against_each, protocols
from visitbench.report.tables.cohorts import filters
from visitbench.report.tables.groups import groups, sites
from visitbench.report.tables.population import population
from visitbench.report.tables.scores import further_tables, main_tables
from visitbench.report.tables.settings import ensemble_weights, hyperparameters

Exhibit = Table | Drawing


@dataclass(frozen=True)
class Chapter:
    """All that the report says about one cohort."""

    study: Study
    sections: dict[str, list[Exhibit]]
    remarks: list[str]
    methods: str

    @property
    def exhibits(self) -> list[Exhibit]:
        return [exhibit for section in self.sections.values() for exhibit in section]


def chapter(study: Study, partners: Sequence[Study]) -> Chapter:
    """`partners` are the cohorts of the same run under the other protocol."""
    partner = next((other for other in partners if other.cohort.name == study.cohort.name), None)
    remarks = [*study.absences]
    if partner and not _same_source(study, partner):
        remarks.append(f"There is no protocol audit, since {partner.run.name} was made from other files.")
        partner = None
    audit = protocols(study, partner) if partner else None
    with styled():
        sections: dict[str, Iterable[Exhibit | None]] = {
            "Results": [scores(study), *main_tables(study), *ours_against_each(study), *beside_paper(study)],
            "Groups": [*sites(study), *groups(study), groups_figure(study)],
            "Checks": [controls(study), audit, *further_tables(study), reliability_figure(study)],
            "Inside the models": [draw(study) for draw in (roc, heads, losses, heads_and_intents)],
            "Training": [
                *(draw(study) for draw in (learning_curves, search_progress, cost)),
                hyperparameters(study) if study.trained else None,
                ensemble_weights(study),
            ],
            "Cohort": [population(study), flow(study), filters(study)],
        }
    filled = {name: found for name, exhibits in sections.items() if (found := [*filter(None, exhibits)])}
    return Chapter(study, filled, remarks, methods(study))


def _same_source(first: Study, second: Study) -> bool:
    one, other = first.cohort.summary, second.cohort.summary
    return one.task == other.task and sorted(one.files.values()) == sorted(other.files.values())
