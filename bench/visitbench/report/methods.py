"""A methods paragraph that says what was run, for the user to adapt."""

from visitbench.evaluation import thresholds
from visitbench.report import metrics
from visitbench.report.study import Study
from visitbench.report.text import counted, listed, unique

_SEARCHES = {"greedy": "a greedy search, one hyperparameter at a time,", "optuna": "an Optuna search"}


def methods(study: Study) -> str:
    parts = [_cohort(study), _splits(study), _choices(study), _statistics(study), *study.caveats]
    return " ".join(unique(parts))


def _cohort(study: Study) -> str:
    summary, settings = study.cohort.summary, study.cohort.settings
    size = f"{counted(summary.patients, 'patient')} with at least {counted(settings.min_visits, 'visit')}"
    if study.is_notes:
        task = (
            f"For each of {counted(summary.examples, 'visit')}, models predicted its "
            f"{counted(summary.labels, 'risk label')} from its own note and the patient's earlier ones."
        )
        task = " ".join(unique([task, _icu_filter(study), *_text(study)]))
    else:
        kept = "kept" if settings.repeats else "removed from inputs and targets"
        history = counted(settings.max_history, "visit" if study.ordered_by_id else "earlier visit")
        history += " with lower IDs" * study.ordered_by_id
        before = "in any visit with a lower ID" if study.ordered_by_id else "before"
        task = (
            f"For each of {counted(summary.examples, 'visit')}, models predicted its drugs, out of "
            f"{summary.labels:,}, from the drugs of up to {history}. "
            f"Drugs that the patient had had {before} were {kept}."
        )
        task += " Only each patient's last visit was a target." * (settings.targets == "latest")
    titles = listed(model.title for model in study.models) if study.models else "no models"
    return f"We studied {size} ({study.source}). {task} We compared {titles}."


def _icu_filter(study: Study) -> str:
    """The setting alone does not tell: the filter needs ICU stays in the data, and its adults need births."""
    steps = [step.name for step in study.cohort.summary.steps if "cohort.icu_filter" in step.name]
    whose = "adults' " * any("adults" in step for step in steps)
    return f"Only {whose}admissions with one ICU stay and no transfer were kept." * bool(steps)


def _text(study: Study) -> list[str]:
    """What models saw of a note."""
    published = study.run.protocol == "published"
    section = (
        'text between "Brief Hospital Course" and "Medications on Admission"'
        if published
        else "hospital-course section"
    )
    return [
        f"A note was the {section} of the admission's discharge summary."
        * study.cohort.summary.source.startswith("MIMIC"),
        "Notes were reduced to lower-cased alphabetic words without stop-words, which removes negations."
        * published,
        f"Models on word vectors or BERT read {study.token_cut} of each note." * bool(study.token_cut),
    ]


def _splits(study: Study) -> str:
    times = "once" if study.cohort.splits == 1 else f"{study.cohort.splits} times"
    held = ", and a tenth of the training patients were held out for validation"
    return (
        f"Patients were split at random into 80% for training and 20% for testing, {times} "
        f"(seed {study.run.seed}){held * (study.run.protocol == 'clean')}. All models shared the splits."
    )


def _choices(study: Study) -> str:
    run, metric = study.run, metrics.title(study.main_metric)
    patients = "validation" if run.protocol == "clean" else "test"
    if run.search in _SEARCHES and any(model.space for model in study.models):
        search = f"{_SEARCHES[run.search]} of up to {counted(run.trials, 'trial')} for each model"
        chosen = f"In each split, epochs and hyperparameters were chosen by {patients} {metric}, in {search}."
    else:
        chosen = (
            f"Hyperparameters were not searched; in each split, the epoch was chosen by {patients} {metric}."
        )
    if study.is_notes:
        return f"{chosen} The decision threshold was {thresholds.HALF}."
    lowest, *_, highest = thresholds.TENTHS
    return f"{chosen} The decision threshold was chosen from {lowest} to {highest} by {patients} Jaccard."


def _statistics(study: Study) -> str:
    if study.cohort.splits == 1:
        return ""
    return (
        f"We report test means with 95% {study.interval_kind} intervals. Each model was compared with the "
        "best by a two-sided paired t-test over splits, with Nadeau and Bengio's correction for overlapping "
        "training sets and Holm's adjustment within each metric."
    )
