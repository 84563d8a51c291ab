"""Tables of models by metrics, with the best in bold and the paired tests marked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from visitbench.core.words import plural, unique
from visitbench.evaluation.comparisons import LEVEL, BySplit, against, best_of, lead
from visitbench.evaluation.intervals import Sample, mean_interval
from visitbench.report.inputs import imports, reading
from visitbench.report.study import Study
from visitbench.report.table import DIGITS, NOT_AVAILABLE, Cell, Column, Row, Table, estimate
from visitbench.store.records import Entrant

WORSE, BELOW_CONTROL, CAPPED = "†", "‡", "§"
BOLD_NOTE = "Bold: the best."
METHOD = Column("Method", numeric=False)
UNAVAILABLE = Cell(NOT_AVAILABLE, data={"": NOT_AVAILABLE})
_SECTIONS = {"ablation": "proposed"}
_DIGITS = {"set_size": 1, "brier": 4, "ece": 4}
_ARROWS = {1: " ↑", -1: " ↓", 0: ""}


@dataclass(frozen=True)
class Measure:
    """A column, and its cell for each model."""

    column: Column
    cells: Sequence[Cell]


def mean_cell(
    study: Study,
    samples: Iterable[Sample],
    *,
    planned: int | None = None,
    signed: bool = False,
    digits: int = DIGITS,
) -> Cell:
    found = list(samples)
    interval = study.scores.interval(found) if found else None
    return estimate(interval, planned or study.cohort.splits, signed=signed, digits=digits)


def compared(
    study: Study, samples: Mapping[str, BySplit], sign: int, digits: int = DIGITS, planned: int | None = None
) -> dict[str, Cell]:
    """Each model's mean, tested against the best of them. Where all are equal, none is the best."""
    cells = {
        name: mean_cell(study, own.values(), planned=planned, digits=digits) for name, own in samples.items()
    }
    apart = {model.name for model in study.entrants if not study.competes(model)}
    samples = {name: found for name, found in samples.items() if name not in apart}
    best = best_of(samples, sign) if sign else None
    if best is None:
        return cells

    def means(name: str) -> list[float]:
        """Its own and the best's, on the splits that both have."""
        shared = samples[name].keys() & samples[best].keys()
        return [
            round(mean_interval([samples[at][split] for split in shared]).mean, digits)
            for at in (name, best)
            if shared
        ]

    pairs = {name: pair for name in samples if (pair := means(name))}
    if all(own == top for own, top in pairs.values()):
        return cells
    tests = against(best, samples, study.cohort.design.overlap)
    for name, (own, top) in pairs.items():
        p = tests.get(name)
        worse = p is not None and p < LEVEL and sign * (own - top) < 0
        data = {**cells[name].data, "best": own == top, "p against best": p}
        cells[name] = replace(cells[name], bold=own == top, mark=WORSE if worse else "", data=data)
    return cells


def measure(study: Study, models: Sequence[Entrant], name: str, group: str = "") -> Measure:
    metric = study.scores.metrics.get(name)
    if metric is None:
        return Measure(Column(f"{name.upper()} ↓", group), [UNAVAILABLE] * len(models))
    samples = {model.name: study.samples(model, name) for model in models}
    cells = compared(study, samples, metric.direction, _DIGITS.get(name, DIGITS))
    for model in models:
        waiting = model.name in study.scores.scored and not study.scores.scored[model.name]
        if not (samples[model.name] or waiting):
            cells[model.name] = UNAVAILABLE
    title = plural(study.label).capitalize() if name == "set_size" else metric.title
    return Measure(Column(title + _ARROWS[metric.direction], group or metric.group), list(cells.values()))


def model_row(study: Study, model: Entrant, cells: Iterable[Cell], mark: str = "") -> Row:
    section = _SECTIONS.get(model.role, model.role)
    return Row([Cell(model.title, mark=mark), *cells], section, model.name, model in study.ours)


def _marks(study: Study, model: Entrant, control: Entrant | None) -> str:
    marks = ""
    if control and model.role != "control":
        gap = lead(study.values(model, study.main_metric), study.values(control, study.main_metric))
        if gap is not None and gap <= 0:
            marks += BELOW_CONTROL
    if any(trial.capped for trial in study.chosen(model).values()):
        marks += CAPPED
    return marks


def score_table(
    study: Study,
    kind: str,
    title: str,
    models: Sequence[Entrant],
    measures: Sequence[Measure],
    notes: Sequence[str] = (),
    *,
    against_control: bool = False,
) -> Table:
    control = study.best("control") if against_control else None
    rows = [
        model_row(study, model, (found.cells[place] for found in measures), _marks(study, model, control))
        for place, model in enumerate(models)
    ]
    key = legend(study, rows)
    if control and any(BELOW_CONTROL in row.cells[0].mark for row in rows):
        key.append(control_note(study, control.title))
    columns = [METHOD, *(found.column for found in measures)]
    if not all(map(study.competes, models)):
        key.append("The ensemble includes our model, so it is neither marked nor tested.")
    notes = unique(
        [*key, study.tuning, reading(study, models), *notes, *imports(study, models), *study.absences]
    )
    return Table(study.stem(kind), title, study.provenance, columns, rows, notes, study.caveats)


def control_note(study: Study, control: str) -> str:
    return f"{BELOW_CONTROL} No better than the best control, {control}, in {study.title(study.main_metric)}."


def legend(study: Study, rows: Sequence[Row]) -> list[str]:
    """What the marks in these rows mean."""
    cells, found = [cell for row in rows for cell in row.cells], []
    if any(cell.bold for cell in cells):
        found.append(BOLD_NOTE)
    if any(cell.data.get("p against best") is not None for cell in cells):
        found.append(
            f"{WORSE} Worse than the best at p < {LEVEL} ({study.test_kind}, Holm-adjusted over all pairs of "
            "each column). Unmarked scores are not shown to differ from it."
        )
    if any(cell.aside for cell in cells):
        found.append(
            "(k/n): only k of n splits have this score; models are compared on the splits that both have."
        )
    if any(CAPPED in cell.mark for cell in cells):
        found.append(
            f"{CAPPED} Reached its cap on epochs in some split, before validation stopped improving."
        )
    if any(cell.text == NOT_AVAILABLE for cell in cells):
        found.append(f"{NOT_AVAILABLE}: not available.")
    return found


def by_row(
    study: Study, name: str, title: str, heads: Sequence[Column], rows: Sequence[Row], notes: Sequence[str]
) -> Table:
    """A table whose last columns are `study.few`, which are compared within each row."""
    columns = [*heads, *(Column(model.title) for model in study.few)]
    notes = [*notes, *(note.replace("each column", "each row") for note in legend(study, rows))]
    if len(study.few) < len(study.models):
        notes.append("The best model of each kind is shown; the run's CSV files have them all.")
    return Table(name, title, study.provenance, columns, rows, notes, study.caveats)
