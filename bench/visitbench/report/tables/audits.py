"""Do the claims hold? Each model against the controls, and under the other protocol."""

from collections.abc import Iterator
from itertools import product

from visitbench.core.words import counted, listed, unique
from visitbench.evaluation.comparisons import LEVEL, adjusted, differences, lead
from visitbench.report.grid import METHOD, legend, mean_cell, model_row
from visitbench.report.study import Study
from visitbench.report.table import MISSING, Cell, Column, Table
from visitbench.report.tables.cohorts import attributed_caveats
from visitbench.store.records import Entrant

LEAD_COLUMNS = Column("Lead"), Column("p"), Column("Verdict", numeric=False)


def lead_cells(study: Study, model: Entrant, other: Entrant, metric: str, p: float | None) -> list[Cell]:
    """The first model's lead, its p-value and the verdict."""
    own, theirs = (study.samples(one, metric) for one in (model, other))
    return [
        mean_cell(study, differences(own, theirs), signed=True),
        _p_value(p),
        Cell(_verdict(study.scores.metrics[metric].direction * (lead(own, theirs) or 0), p)),
    ]


def control_tests(study: Study) -> dict[tuple[str, str], float]:
    """Each model against each control in the main metric, since any control could have been the best."""
    samples = {model.name: study.samples(model, study.main_metric) for model in study.models}
    rules = [model.name for model in study.models if model.role == "control"]
    pairs = product([name for name in samples if name not in rules], rules)
    return adjusted(samples, pairs, study.cohort.design.overlap)


def ours_against_each(study: Study) -> Iterator[Table]:
    others = [model for model in study.models if study.competes(model) and model not in study.ours[:1]]
    metrics = [metric for metric in study.shown_metrics if study.scores.metrics[metric].direction]
    if not (study.ours and others):
        return
    for metric in metrics:
        ours, rows = study.ours[0], []
        samples = {model.name: study.samples(model, metric) for model in (ours, *others)}
        tests = adjusted(samples, [(ours.name, other.name) for other in others], study.cohort.design.overlap)
        for other in others:
            cells = lead_cells(study, ours, other, metric, tests.get((ours.name, other.name)))
            rows.append(model_row(study, other, [mean_cell(study, samples[other.name].values()), *cells]))
        rows.append(model_row(study, ours, [mean_cell(study, samples[ours.name].values()), *[Cell("")] * 3]))
        note = (
            f"Lead: {ours.title} minus that row's model, split by split. p: two-sided {study.test_kind}, "
            f"Holm-adjusted over these rows; a verdict, which is on {ours.title}, needs p < {LEVEL}."
        )
        columns = [METHOD, Column(study.title(metric)), *LEAD_COLUMNS]
        name, title = study.stem("ours", metric), f"{ours.title} against each other model"
        yield Table(name, title, study.provenance, columns, rows, [note, *legend(study, rows)], study.caveats)


def controls(study: Study) -> Table | None:
    control, metric = study.best("control"), study.main_metric
    models = [model for model in study.models if model.role != "control"]
    if not (control and models):
        return None
    tests, rows = control_tests(study), []
    for model in models:
        cells = lead_cells(study, model, control, metric, tests.get((model.name, control.name)))
        rows.append(
            model_row(study, model, [mean_cell(study, study.samples(model, metric).values()), *cells])
        )
    columns = [METHOD, Column(study.title(metric)), *LEAD_COLUMNS]
    notes = [
        f"Lead: the difference from the best control, {control.title}, split by split. p: two-sided "
        f"{study.test_kind}, Holm-adjusted over every model and control; a verdict needs p < {LEVEL}.",
        *legend(study, rows),
    ]
    title = "Each model against the best control"
    return Table(study.stem("controls"), title, study.provenance, columns, rows, notes, study.caveats)


def _p_value(p: float | None) -> Cell:
    if p is None:
        return Cell(MISSING, data={"": None})
    return Cell("<0.001" if p < 0.001 else f"{p:.3f}", data={"": p})


def _verdict(gap: float, p: float | None) -> str:
    if p is None:
        return "too few splits"
    if p >= LEVEL:
        return "not shown to differ"
    return "better" if gap > 0 else "worse"


def _size(study: Study) -> str:
    summary = study.cohort.summary
    sizes = {"patient": summary.patients, "example": summary.examples, "label": summary.labels}
    return listed(counted(count, noun) for noun, count in sizes.items())


def protocols(study: Study, partner: Study) -> Table | None:
    """How far the `published` protocol moves each model that ran under both."""
    clean, published = (study, partner) if study.run.protocol == "clean" else (partner, study)
    others = {model.name: model for model in partner.cohort.models}
    models = [model for model in study.models if model.name in others]
    planned = min(study.cohort.splits, partner.cohort.splits)
    names = study.objective.headline[:2]
    rows = []
    for model in models:
        cells = []
        for metric in names:
            before, after = clean.values(model, metric), published.values(model, metric)
            shared = sorted(before.keys() & after.keys())
            cells += [mean_cell(study, (s[at] for at in shared), planned=planned) for s in (before, after)]
            cells.append(mean_cell(study, differences(after, before), planned=planned, signed=True))
        rows.append(model_row(study, model, cells))
    if not rows:
        return None
    sides = ("Clean", "Published", "Shift")
    columns = [METHOD, *(Column(side, study.title(metric)) for metric in names for side in sides)]
    shortcuts = ["trains on the validation patients too", "uses the papers' epochs, widths and thresholds"]
    if study.cohort.summary.objective == "sets":
        shortcuts.append("bars no model but popularity from labels already had")
    also = listed(unique([*shortcuts, study.cohort.summary.wording.published]))
    notes = [
        "Shift: published minus clean, on the splits that both finished. Besides choosing on the test "
        f"patients, the published protocol {also}.",
        *legend(study, rows),
    ]
    unequal = {
        "seed": study.run.seed != partner.run.seed,
        "search": (study.run.search, study.run.trials) != (partner.run.search, partner.run.trials),
        "cohort settings": study.cohort.settings != partner.cohort.settings,
        "model settings": any(model.given != others[model.name].given for model in models),
    }
    caveats = attributed_caveats({"clean": clean, "published": published})
    if confounders := [what for what, differs in unequal.items() if differs]:
        caveats.append(
            f"The runs also differ in {listed(confounders)}, so the shift is not the protocol's alone."
        )
    if _size(clean) != _size(published):
        caveats.append("The two cohorts differ in size, so the shift also reflects who and what is tested.")
    fewer = min(study, partner, key=lambda side: side.cohort.splits)
    sizes = f"The clean cohort has {_size(clean)}; the published one has {_size(published)}."
    caption = f"Cohort {clean.cohort.name} ({clean.source}; {clean.target}), under both protocols."
    caption = f"{caption} {sizes} {fewer.averaging}"
    return Table(study.stem("protocols"), "Protocol audit", caption, columns, rows, notes, caveats)
