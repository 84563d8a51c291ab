"""What won, and by how much, in a few sentences."""

from visitbench.evaluation.comparisons import LEVEL, differences
from visitbench.report.study import Study
from visitbench.report.tables.audits import control_tests
from visitbench.store.records import Entrant


def _score(study: Study, model: Entrant) -> str:
    return f"{study.scores.interval([*study.samples(model, study.main_metric).values()]).mean:.3f}"


def _lead(study: Study, model: Entrant, control: Entrant) -> str:
    gaps = differences(*(study.samples(one, study.main_metric) for one in (model, control)))
    if not gaps:
        return ""
    lead = study.scores.interval(gaps)
    p = control_tests(study).get((model.name, control.name))
    found = f"It leads the best control, {control.title} ({_score(study, control)}), by {lead.mean:.3f}"
    if p is None:
        return f"{found}, in a single split."
    verdict = "significant" if p < LEVEL else "not significant"
    return f"{found} (95% interval {lead.low:.3f} to {lead.high:.3f}), which is {verdict} after adjustment."


def findings(study: Study) -> str:
    place = f"On {study.cohort.name} ({study.source})"
    metric = study.title(study.main_metric)
    best, control = study.best("control", "baseline", "user", "ablation", "proposed"), study.best("control")
    if best is None:
        return f"{place}, no model has finished a split."
    parts = [f"{place}, {best.title} has the highest {metric} of the single models, {_score(study, best)}."]
    if best.role == "control":
        if rival := study.best("baseline", "user", "ablation", "proposed"):
            parts.append(f"It is a control; the best other model, {rival.title}, has {_score(study, rival)}.")
    elif control:
        parts.append(_lead(study, best, control))
    if ensemble := study.best("ensemble"):
        parts.append(f"The ensemble has {_score(study, ensemble)}.")
    return " ".join(filter(None, parts))
