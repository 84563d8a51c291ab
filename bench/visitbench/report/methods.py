"""A methods paragraph that says what was run, for the user to adapt."""

from visitbench.core.words import counted, listed, unique
from visitbench.report.inputs import imports, reading
from visitbench.report.study import Study

_SEARCHES = {
    "greedy": "a greedy search, one hyperparameter at a time,",
    "optuna": "an Optuna search",
    "halving": "a successive-halving search",
}


def methods(study: Study) -> str:
    parts = [*_cohort(study), study.cohort.design.methods, "All models shared the splits."]
    return " ".join(unique([*parts, *_choices(study), _statistics(study), *study.caveats]))


def _cohort(study: Study) -> list[str]:
    summary = study.cohort.summary
    sizes = counted(summary.examples, "example"), counted(summary.labels, study.label)
    found = [
        f"We studied {counted(summary.patients, 'patient')} ({study.source}), with {listed(sizes)}.",
        *summary.wording.methods,
    ]
    if study.models:
        found += [
            f"We compared {listed(model.title for model in study.models)}.",
            reading(study, study.models),
        ]
    return found


def _choices(study: Study) -> list[str]:
    run, metric = study.run, study.title(study.main_metric)
    patients = "validation" if run.protocol == "clean" else "test"
    if run.search in _SEARCHES and any(model.space for model in study.models):
        search = f"{_SEARCHES[run.search]} of up to {counted(run.trials, 'trial')} for each model"
        found = [
            f"In each split, epochs and hyperparameters were chosen by {patients} {metric}, in {search}."
        ]
    else:
        found = [
            f"Hyperparameters were not searched; in each split, the epoch was chosen by {patients} {metric}."
        ]
    if run.scoring == "clean" and study.scores.bars:
        found.append(f"Every model was barred from a {study.label} that the patient had had.")
    if any(model.kind == "ensemble" for model in study.models):
        found.append(
            f"The ensemble was a weighted mean of the other models, chosen greedily by {patients} {metric}."
        )
    return [*found, *imports(study, study.models), study.objective.thresholds[run.scoring].sentence]


def _statistics(study: Study) -> str:
    if not study.has_intervals:
        return ""
    return (
        f"We report test means with 95% {study.interval_kind} intervals. Each model was compared with the "
        f"best by a two-sided {study.test_kind}, with Holm's adjustment over all pairs of models in each "
        "metric."
    )
