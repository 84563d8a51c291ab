"""Two data sets side by side, as in the ARCI paper's Tables 1, 4 and 5."""

from collections.abc import Iterator, Mapping, Sequence

from visitbench.core.names import PUBLISHED
from visitbench.report.grid import METHOD, legend, measure, model_row
from visitbench.report.study import Study
from visitbench.report.table import Table
from visitbench.report.tables.cohorts import attributed_caveats, statistics
from visitbench.report.tables.scores import CLASSIFICATION

# No cohort's files can start like this, since their names hold no underscore.
_STEM = "side_by_side"
_SUITES = ("mimic_full", "aki")


def _pair(own: Sequence[Study], runs: Sequence[Sequence[Study]]) -> list[Sequence[Study]]:
    """This run and one of the other suite, under the same rules; the one with the suite's name if any."""
    run = own[0].run
    if run.suite not in _SUITES:
        return []
    (wanted,) = set(_SUITES) - {run.suite}
    others = {}
    for studies in runs:
        other = studies[0].run
        if (other.suite, other.protocol, other.format) == (wanted, run.protocol, run.format):
            others[other.name.removesuffix(PUBLISHED)] = studies
    if not others:
        return []
    partner = others.get(wanted) or next(iter(others.values()))
    return [own, partner] if run.suite == _SUITES[0] else [partner, own]


def side_by_side(own: Sequence[Study], all_runs: Sequence[Sequence[Study]]) -> Iterator[Table]:
    runs = _pair(own, all_runs)
    if new := _alike(runs, repeats=False):
        yield statistics(f"{_STEM}-statistics", new)
        yield _classification("new-drugs", new)
    if repeated := _alike(runs, repeats=True):
        yield _classification("repeated-drugs", repeated)


def _alike(runs: Sequence[Sequence[Study]], repeats: bool) -> dict[str, Study]:
    """Each run's first prescription cohort of this kind, by its heading; nothing unless all have one."""
    found = {}
    for studies in runs:
        alike = [
            s
            for s in studies
            if s.cohort.summary.task == "prescriptions" and s.cohort.settings["repeats"] == repeats
        ]
        if not alike:
            return {}
        found[f"{alike[0].run.name} ({alike[0].source})"] = alike[0]
    return found


def _classification(kind: str, studies: Mapping[str, Study]) -> Table:
    models = list({model.name: model for study in studies.values() for model in study.models}.values())
    measures = [
        measure(study, models, metric, heading)
        for heading, study in studies.items()
        for metric in CLASSIFICATION
    ]
    first = next(iter(studies.values()))
    rows = [
        model_row(first, model, (found.cells[at] for found in measures)) for at, model in enumerate(models)
    ]
    notes = [f"[{heading}] {absence}" for heading, study in studies.items() for absence in study.absences]
    return Table(
        name=f"{_STEM}-{kind}",
        title=f"Classification and drug safety on both data sets: {kind.replace('-', ' ')}",
        caption=" ".join(f"[{heading}] {study.provenance}" for heading, study in studies.items()),
        columns=[METHOD, *(found.column for found in measures)],
        rows=rows,
        notes=[*legend(first, rows), *notes],
        caveats=attributed_caveats(studies),
    )
