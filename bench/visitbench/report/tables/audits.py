"""Do the claims hold? Each model against the controls, and under the other protocol."""

from itertools import product

from visitbench.core.words import counted, listed, unique
from visitbench.evaluation.comparisons import LEVEL, adjusted, differences, lead
from visitbench.report.grid import METHOD, legend, mean_cell, model_row
from visitbench.report.study import Study
from visitbench.report.table import MISSING, Cell, Column, Table
from visitbench.report.tables.cohorts import attributed_caveats
from visitbench.store.records import Entrant

LEAD_COLUMNS = Column("Lead"), Column("p"), Column("Verdict", numeric=False)


def lead_cells(study: Study, model: Entrant, other: Entrant, p: float | None) -> list[Cell]:
    """The first model's lead in the main metric, its p-value and the verdict."""
    own, theirs = (study.samples(one, study.main_metric) for one in (model, other))
    return [
        mean_cell(study, differences(own, theirs), signed=True),
        _p_value(p),
        Cell(_verdict(lead(own, theirs) or 0, p)),
    ]


def controls(study: Study) -> Table | None:
    control, metric = study.best("control"), study.main_metric
    models = [model for model in study.models if model.role != "control"]
    if not (control and models):
        return None
    samples = {model.name: study.samples(model, metric) for model in study.models}
    pairs = product([m.name for m in models], [m.name for m in study.models if m.role == "control"])
    tests, rows = adjusted(samples, pairs, study.cohort.design.overlap), []
    for model in models:
        cells = lead_cells(study, model, control, tests.get((model.name, control.name)))
        rows.append(model_row(model, [mean_cell(study, samples[model.name].values()), *cells]))
    columns = [METHOD, Column(study.title(metric)), *LEAD_COLUMNS]
    notes = [
        f"Lead: the difference from the best control, {control.title}, split by split. p: two-sided "
        f"{study.test_kind}, Holm-adjusted over every model and control; a verdict needs p < {LEVEL}.",
        *legend(study, rows),
    ]
    title = "Each model against the best control"
    return Table(study.stem("controls"), title, study.provenance, columns, rows, notes, study.caveats)


def _p_value(p: float | None) -> Cell:
    return Cell(MISSING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}", data={"": p})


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
    planned, names = min(study.cohort.splits, partner.cohort.splits), study.headline[:2]
    rows = []
    for model in models:
        cells = []
        for metric in names:
            before, after = clean.values(model, metric), published.values(model, metric)
            shared = sorted(before.keys() & after.keys())
            cells += [mean_cell(study, (s[at] for at in shared), planned=planned) for s in (before, after)]
            cells.append(mean_cell(study, differences(after, before), planned=planned, signed=True))
        rows.append(model_row(model, cells))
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
