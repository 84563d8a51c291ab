"""Tables of models by metrics, with the best in bold and the paired tests marked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from visitbench.evaluation.comparisons import LEVEL, against, best_of, differences
from visitbench.report import metrics
from visitbench.report.study import Study
from visitbench.report.table import DIGITS, NOT_AVAILABLE, Cell, Column, Row, Table, estimate
from visitbench.report.text import unique
from visitbench.sweep.records import ModelRecord

WORSE, BELOW_CONTROL, CAPPED = "†", "‡", "§"
BOLD_NOTE = "Bold: the best."
METHOD = Column("Method", numeric=False)
_SECTIONS = {"ablation": "proposed"}


@dataclass(frozen=True)
class Measure:
    """A column, and its cell for each model."""

    column: Column
    cells: Sequence[Cell]


def measure(study: Study, models: Sequence[ModelRecord], metric: str, group: str = "") -> Measure:
    """Each model's mean, tested against the best of them."""
    sign = metrics.sign(metric)
    values = {model.name: study.values(model, metric) for model in models}
    best = best_of(values, sign) if sign and sum(map(bool, values.values())) > 1 else None
    tests = against(best, values) if best else {}

    def cell(model: ModelRecord) -> Cell:
        found = values[model.name]
        if not found and (study.chosen(model) or not study.cells(model)):
            return Cell(NOT_AVAILABLE, data={"": NOT_AVAILABLE})
        plain = estimate(
            [*found.values()], study.cohort.splits, study.corrected, digits=DIGITS if sign else 1
        )
        if not (best and (shared := found.keys() & values[best].keys())):
            return plain
        own, top = (fmean(scores[split] for split in shared) for scores in (found, values[best]))
        p, bold = tests.get(model.name), round(own, DIGITS) == round(top, DIGITS)
        worse = not bold and p is not None and p < LEVEL and sign * (own - top) < 0
        data = {**plain.data, "best": bold, "p against best": p}
        return replace(plain, bold=bold, mark=WORSE * worse, data=data)

    title = metrics.short_title(metric) + {1: " ↑", -1: " ↓", 0: ""}[sign]
    return Measure(Column(title, group or metrics.averaging(metric)), [cell(model) for model in models])


def shared_gaps(study: Study, model: ModelRecord, other: ModelRecord) -> list[float]:
    """The model's lead in the main metric, on each split that both finished."""
    return differences(study.values(model, study.main_metric), study.values(other, study.main_metric))


def model_row(model: ModelRecord, cells: Iterable[Cell], mark: str = "") -> Row:
    return Row([Cell(model.title, mark=mark), *cells], _SECTIONS.get(model.role, model.role), model.name)


def score_table(
    study: Study,
    kind: str,
    title: str,
    models: Sequence[ModelRecord],
    measures: Sequence[Measure],
    notes: Sequence[str] = (),
    *,
    against_control: bool = False,
) -> Table:
    control = study.best("control") if against_control else None
    rows = []
    for place, model in enumerate(models):
        gaps = shared_gaps(study, model, control) if control and model.role != "control" else []
        mark = BELOW_CONTROL if gaps and sum(gaps) <= 0 else ""
        if any(trial.capped for trial in study.chosen(model).values()):
            mark += CAPPED
        rows.append(model_row(model, (found.cells[place] for found in measures), mark))
    key = legend(rows)
    if control and any(BELOW_CONTROL in row.cells[0].mark for row in rows):
        key.append(control_note(study, control.title))
    columns = [METHOD, *(found.column for found in measures)]
    notes = unique([*key, study.tuning, *notes, *study.absences])
    return Table(study.stem(kind), title, study.provenance, columns, rows, notes, study.caveats)


def control_note(study: Study, control: str) -> str:
    return (
        f"{BELOW_CONTROL} No better than the best control, {control}, in {metrics.title(study.main_metric)}."
    )


def legend(rows: Sequence[Row]) -> list[str]:
    """What the marks in these rows mean."""
    cells = [cell for row in rows for cell in row.cells]
    meanings = {
        BOLD_NOTE: any(cell.bold for cell in cells),
        f"{WORSE} Worse than the best at p < {LEVEL} (paired t-test with the Nadeau-Bengio correction, "
        "Holm-adjusted over all pairs of each column). Unmarked scores are not shown to differ from it.": any(
            cell.data.get("p against best") is not None for cell in cells
        ),
        "(k/n): only k of n splits have this score; models are compared on the splits that both have.": any(
            cell.aside for cell in cells
        ),
        f"{CAPPED} Reached its cap on epochs in some split, before validation stopped improving.": any(
            CAPPED in cell.mark for cell in cells
        ),
        f"{NOT_AVAILABLE}: not available.": any(cell.text == NOT_AVAILABLE for cell in cells),
    }
    return [meaning for meaning, used in meanings.items() if used]
