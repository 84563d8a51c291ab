"""Stores like those that `bench run` leaves, made of synthetic predictions: nothing trains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.summary import CohortSummary, Step, Wording
from visitbench.core.task import load_task
from visitbench.evaluation.splitters import RandomSplits
from visitbench.planning.catalog import MODELS
from visitbench.planning.settings import parse_model
from visitbench.results.runs import Results
from visitbench.results.scores import score_run
from visitbench.store.cohorts import read_split, write_split
from visitbench.store.opening import create_store
from visitbench.store.predictions import write_arrays, write_predictions
from visitbench.store.records import CohortRecord, Entrant, Failure, RunRecord, SearchRecord, Trial, TrialSpec
from visitbench.store.store import Store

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
    capped: Sequence[str] = ()
    splitter: object = None


def build_run(
    out: Path, experiments: Mapping[str, Experiment], name: str = "study", trials: int = 1, **details: object
) -> Results:
    """`details` are further fields of the run's record."""
    store = create_store(out)
    defaults = {"suite": name, "protocol": "clean", "seed": 0, "skipped": {}}
    search = "greedy" if trials > 1 else "none"
    run = RunRecord(name=name, trials=trials, search=search, cohorts=[], **defaults | details)
    for cohort_name, experiment in experiments.items():
        experiment.cohort.save(store.cohorts / experiment.cohort.digest)
        record = _cohort_record(store, run, cohort_name, experiment)
        run.cohorts.append(record)
        run.searches += [
            _search(store, run, record, experiment, model, split)
            for model in record.models
            if model.kind == "trained"
            for split in range(record.splits)
        ]
    store.write_run(run)
    score_run(results := Results.of(store, run))  # As the workers of a real run do.
    return results


def _cohort_record(store: Store, run: RunRecord, name: str, experiment: Experiment) -> CohortRecord:
    cohort, patients = experiment.cohort, len(experiment.cohort.patient_ids)
    task_name = "notes" if "notes" in cohort.schema.streams else "prescriptions"
    task = load_task(task_name)
    settings = task.settings_class()(**({"repeats": True} if cohort.schema.repeats else {}))
    splitter = experiment.splitter or RandomSplits(experiment.splits, run.seed, run.protocol == "published")
    splits, design = splitter.split(cohort)
    summary = {
        "digest": cohort.digest,
        "task": task_name,
        "objective": cohort.schema.objective,
        "wording": Wording(target=task(settings).target, label=task.label),
        "attributes": [name for name in cohort.facts if " " not in name],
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
        settings=settings.model_dump(),
        design=design,
        rows=[write_split(store, split) for split in splits],
        summary=CohortSummary(**summary | dict(experiment.summary)),
        models=[_model_record(model, experiment, run.trials) for model in experiment.models],
        left_out=dict(experiment.left_out),
    )


def _model_record(name: str, experiment: Experiment, trials: int) -> Entrant:
    id_, variant = parse_model(name)
    entry = MODELS.get(id_) or Entrant(id=id_, role="user", title=id_.partition(":")[2], reference=id_)
    config = {} if entry.role == "control" else {"lr": 0.001, "width": 64, **experiment.config}
    if id_.startswith("arci"):
        config |= {"heads": 4, "bce_weight": 1.0, "hinge_weight": 0.05, "contrast_weight": 0.2}
    return Entrant(
        name=name,
        id=id_,
        variant=variant,
        title=entry.title + name.removeprefix(id_),
        role=entry.role,
        kind=entry.kind,
        reference=entry.reference,
        inputs=experiment.cohort.schema.inputs,
        config=config | dict(entry.fixed) | variant,
        given=dict(experiment.config),
        space={"lr": [(n + 1) / 1000 for n in range(trials)]} if config and trials > 1 else {},
    )


def _search(
    store: Store, run: RunRecord, cohort: CohortRecord, experiment: Experiment, model: Entrant, split: int
) -> SearchRecord:
    configs = [model.config | {"lr": lr} for lr in model.space.get("lr", ())] or [model.config]
    shared = {"cohort": cohort.summary.digest, "data": cohort.summary.digest, "inputs": model.inputs}
    shared |= {"rows": cohort.rows[split], "seed": split, "protocol": run.protocol}
    specs = [TrialSpec(**shared, model=model.name, config=config, code=run.name) for config in configs]
    keys, failed = [spec.key for spec in specs], []
    if split in experiment.finished.get(model.name, range(cohort.splits)):
        _write_search(store, specs, experiment, model)
    elif model.name in experiment.failed:
        failed = keys
        store.write_failure(keys[0], Failure(cause=FAILURE_MESSAGE))
    what = {"cohort": cohort.name, "model": model.name, "split": split}
    return SearchRecord(
        **what, identity=keys[0], expected=len(keys), keys=keys, failed=failed, last_asked=True
    )


def _write_search(store: Store, specs: list[TrialSpec], experiment: Experiment, model: Entrant) -> None:
    """A report reads only the chosen trial's predictions, so the others get none."""
    first, quirk = specs[0], crc32(model.name.encode()) % 100 / 100
    rng = np.random.default_rng(crc32(first.key.encode()))
    skill = experiment.skills.get(model.name, _SKILLS[model.role] + 0.2 * quirk)
    valid_scores = 0.2 + skill / 5 + rng.normal(0, 0.01, len(specs))
    for spec, valid_score in zip(specs, valid_scores, strict=True):
        decay = np.exp(-np.arange(0 if model.role == "control" else 20) / (2 + 4 * quirk))
        trial = Trial(
            key=spec.key,
            spec=spec,
            valid_score=valid_score,
            capped=model.name in experiment.capped,
            curve=[(0.2 + 0.5 * left, valid_score - 0.15 * left) for left in decay],
            seconds=10 ** (skill + quirk),
            finished_at="2027-01-01T00:00:00.000+00:00",
            device="cpu",
        )
        folder, chosen = store.folder(spec.key), valid_score == valid_scores.max()
        folder.mkdir(parents=True)
        if chosen:
            for side in ("valid", "test"):
                truth = experiment.cohort.examples.take(getattr(read_split(store, spec.rows), side)).truth()
                logits = rng.normal(size=truth.shape) + skill * truth + np.log(truth.mean() * 1.5 + 1e-3)
                write_predictions(folder, side, truth.shape, [1 / (1 + np.exp(-logits))])
            write_arrays(folder, _arrays(model, len(truth), rng))
        store.seal_trial(folder, trial)


def _arrays(model: Entrant, examples: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    if model.id not in ("arci", "arci-no-contrast"):
        return {}
    shape = min(examples, 300), model.config["heads"], 256 // model.config["heads"]
    centres = rng.normal(size=shape[1:])
    return {name: (centres + rng.normal(size=shape)).astype(np.float16) for name in ("heads", "intents")}
