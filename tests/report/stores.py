"""Stores like those that `bench run` leaves, made of synthetic predictions: nothing trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.settings import CohortSettings
from visitbench.core.summary import CohortSummary, Step
from visitbench.core.trial import TrialSpec
from visitbench.evaluation.splits import make_split
from visitbench.sweep.catalog import MODELS, Entry
from visitbench.sweep.predictions import Predictions, read_scores, write_predictions
from visitbench.sweep.records import CellRecord, CohortRecord, Failure, ModelRecord, RunRecord, Trial
from visitbench.sweep.results import Results
from visitbench.sweep.settings import parse_model
from visitbench.sweep.store import Store

FAILURE_MESSAGE = "ValueError: cannot read the chart of Jane Roe"
_SKILLS = {"control": 0.6, "baseline": 0.9, "user": 1.0, "ablation": 1.2, "proposed": 1.4}


@dataclass(frozen=True)
class Experiment:
    """A cohort, and how its models fare."""

    cohort: Cohort
    models: Sequence[str]
    splits: int = 3
    skills: Mapping[str, float] = field(default_factory=dict)
    """How far a model lifts true labels above the noise, where its role should not decide."""
    finished: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The splits that a model finished, if not all."""
    failed: Sequence[str] = ()
    """The models whose other splits failed, and are not merely waiting."""
    config: Mapping[str, object] = field(default_factory=dict)
    summary: Mapping[str, object] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)


def build_run(
    out: Path, experiments: Mapping[str, Experiment], name: str = "study", trials: int = 1, **details: object
) -> Results:
    """`details` are further fields of the run's record."""
    store = Store.create(out)
    defaults = {"suite": name, "protocol": "clean", "seed": 0, "skipped": {}}
    search = "greedy" if trials > 1 else "none"
    run = RunRecord(name=name, trials=trials, search=search, cohorts=[], **defaults | details)
    for cohort_name, experiment in experiments.items():
        experiment.cohort.save(store.cohorts / experiment.cohort.digest)
        record = _cohort_record(cohort_name, experiment, trials)
        run.cohorts.append(record)
        for model in record.models:
            run.cells += [_cell(store, run, record, experiment, model, at) for at in range(record.splits)]
    store.write_run(run)
    return Results.of(store, run)


def _cohort_record(name: str, experiment: Experiment, trials: int) -> CohortRecord:
    cohort, patients = experiment.cohort, len(experiment.cohort.patient_ids)
    summary = {
        "digest": cohort.digest,
        "task": cohort.schema.task,
        "source": "own table",
        "files": {"visits.csv": "0123"},
        "patients": patients,
        "examples": len(cohort.examples),
        "labels": len(cohort.schema.labels),
        "positives": len(cohort.examples.targets.values),
        "steps": [
            Step(name="read", unit="patients", count=patients + 17),
            Step(name="with at least 2 visits", unit="patients", count=patients, dropped=17),
        ],
        "statistics": {"Input visits per example": cohort.examples.history.lengths.mean()},
    }
    return CohortRecord(
        name=name,
        splits=experiment.splits,
        settings=CohortSettings(repeats=cohort.schema.repeats),
        summary=CohortSummary(**summary | dict(experiment.summary)),
        models=[_model_record(model, experiment, trials) for model in experiment.models],
        left_out=dict(experiment.left_out),
    )


def _model_record(name: str, experiment: Experiment, trials: int) -> ModelRecord:
    id_, variant = parse_model(name)
    entry = MODELS.get(id_) or Entry(experiment.cohort.schema.task, "user", id_.partition(":")[2], id_)
    config = {} if entry.role == "control" else {"lr": 0.001, "width": 64, **experiment.config}
    if id_.startswith("arci"):
        config |= {"heads": 4, "bce_weight": 1.0, "hinge_weight": 0.05, "contrast_weight": 0.2}
    return ModelRecord(
        name=name,
        id=id_,
        variant=variant,
        title=entry.title + name.removeprefix(id_),
        role=entry.role,
        config=config | dict(entry.fixed) | variant,
        given=dict(experiment.config),
        space={"lr": [(n + 1) / 1000 for n in range(trials)]} if config and trials > 1 else {},
    )


def _cell(
    store: Store, run: RunRecord, cohort: CohortRecord, experiment: Experiment, model: ModelRecord, split: int
) -> CellRecord:
    configs = [model.config | {"lr": lr} for lr in model.space.get("lr", ())] or [model.config]
    shared = {"cohort": cohort.summary.digest, "split": split, "seed": run.seed, "protocol": run.protocol}
    specs = [TrialSpec(**shared, model=model.name, config=config, code=run.name) for config in configs]
    keys, failed = [spec.key for spec in specs], []
    if split in experiment.finished.get(model.name, range(cohort.splits)):
        _write_search(store, specs, experiment, model)
    elif model.name in experiment.failed:
        failed = keys
        store.write_failure(keys[0], Failure(cause=FAILURE_MESSAGE))
    what = {"cohort": cohort.name, "model": model.name, "split": split}
    return CellRecord(**what, identity=keys[0], expected=len(keys), keys=keys, failed=failed, last_asked=True)


def _write_search(store: Store, specs: list[TrialSpec], experiment: Experiment, model: ModelRecord) -> None:
    """A report reads only the chosen trial's predictions, so the others get none."""
    first, quirk = specs[0], crc32(model.name.encode()) % 100 / 100
    rng = np.random.default_rng(crc32(first.key.encode()))
    skill = experiment.skills.get(model.name, _SKILLS[model.role] + 0.2 * quirk)
    valid_scores = 0.2 + skill / 5 + rng.normal(0, 0.01, len(specs))
    for spec, valid_score in zip(specs, valid_scores, strict=True):
        decay = np.exp(-np.arange(0 if model.role == "control" else 20) / (2 + 4 * quirk))
        trial = Trial(
            spec=spec,
            valid_score=valid_score,
            threshold=0.4,
            curve=[(0.2 + 0.5 * left, valid_score - 0.15 * left) for left in decay],
            seconds=10 ** (skill + quirk),
            finished_at="2027-01-01T00:00:00.000+00:00",
            device="cpu",
        )
        folder, chosen = store.folder(spec.key), valid_score == valid_scores.max()
        folder.mkdir(parents=True)
        if chosen:
            rows = make_split(experiment.cohort, spec.seed, spec.split, spec.protocol).test
            truth = experiment.cohort.examples.take(rows).truth()
            logits = rng.normal(size=truth.shape) + skill * truth + np.log(truth.mean() * 1.5)
            scores = (1 / (1 + np.exp(-logits))).astype(np.float32)
            write_predictions(folder, Predictions(rows, scores), _arrays(model, len(rows), rng))
        store.seal_trial(folder, trial)
        if chosen:
            read_scores(store, trial)


def _arrays(model: ModelRecord, examples: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    if model.id not in ("arci", "arci-no-contrast"):
        return {}
    shape = min(examples, 300), model.config["heads"], 256 // model.config["heads"]
    centres = rng.normal(size=shape[1:])
    return {name: (centres + rng.normal(size=shape)).astype(np.float16) for name in ("heads", "intents")}
