"""Do the claims hold? Each model against the controls, and under the other protocol."""

from itertools import product

from visitbench.evaluation.comparisons import LEVEL, adjusted, differences
from visitbench.report import metrics
from visitbench.report.grid import METHOD, legend, model_row, shared_gaps
from visitbench.report.study import Study
from visitbench.report.table import MISSING, Cell, Column, Table, estimate
from visitbench.report.tables.cohorts import attributed_caveats
from visitbench.report.text import counted, listed


def controls(study: Study) -> Table | None:
    control, metric = study.best("control"), study.main_metric
    models = [model for model in study.models if model.role != "control"]
    if not (control and models):
        return None
    pairs = product([m.name for m in models], [m.name for m in study.models if m.role == "control"])
    tests = adjusted({m.name: study.values(m, metric) for m in study.models}, pairs)
    rows = []
    for model in models:
        gaps, p = shared_gaps(study, model, control), tests.get((model.name, control.name))
        score = estimate([*study.values(model, metric).values()], study.cohort.splits, study.corrected)
        lead = estimate(gaps, study.cohort.splits, study.corrected, signed=True)
        rows.append(model_row(model, [score, lead, _p_value(p), Cell(_verdict(sum(gaps), p))]))
    columns = [METHOD, *map(Column, (metrics.title(metric), "Lead", "p")), Column("Verdict", numeric=False)]
    notes = [
        f"Lead: the difference from the best control, {control.title}, split by split. p: two-sided paired "
        f"t-test with the Nadeau-Bengio correction, Holm-adjusted; a verdict needs p < {LEVEL}.",
        *legend(rows),
    ]
    title = "Each model against the best control"
    return Table(study.stem("controls"), title, study.provenance, columns, rows, notes, study.caveats)


def _p_value(p: float | None) -> Cell:
    return Cell(MISSING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}", data={"": p})


def _verdict(lead: float, p: float | None) -> str:
    if p is None:
        return "too few splits"
    if p >= LEVEL:
        return "not shown to differ"
    return "better" if lead > 0 else "worse"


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
            cells += [estimate([s[at] for at in shared], planned, study.corrected) for s in (before, after)]
            cells.append(estimate(differences(after, before), planned, study.corrected, signed=True))
        rows.append(model_row(model, cells))
    if not rows:
        return None
    sides = ("Clean", "Published", "Shift")
    columns = [METHOD, *(Column(side, metrics.title(metric)) for metric in names for side in sides)]
    also = "cleans notes as DSLAM's authors did" if study.is_notes else "orders visits by ID, not time"
    notes = [
        "Shift: published minus clean, on the splits that both finished. Besides choosing on the test "
        f"patients, the published protocol trains on the validation patients too and {also}.",
        *legend(rows),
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
