"""A run's chosen model, back from the store, and the patients to use it on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError, unknown
from visitbench.core.examples import Examples
from visitbench.core.explanation import Explanation
from visitbench.core.loading import resolve
from visitbench.core.model import Model, create, load_model_class
from visitbench.core.new_patients import NewPatients
from visitbench.core.task import CohortRequest, load_task
from visitbench.core.words import unique
from visitbench.evaluation.ensembles import blend
from visitbench.evaluation.metrics import Threshold
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.planning.naming import find_model
from visitbench.planning.request import find_data
from visitbench.planning.settings import COHORT, Settings, cohort_settings, flatten
from visitbench.planning.suite import validated
from visitbench.results.entries import Entry, entries_of
from visitbench.results.runs import Results
from visitbench.store.cohorts import read_examples
from visitbench.store.records import CohortRecord, Entrant, Trial, TrialSpec
from visitbench.store.store import WEIGHTS
from visitbench.trials.attempt import Job
from visitbench.trials.procedure import predict, validate
from visitbench.trials.trial import encoder_revision, fit_model, trial_code, trial_context

READ_PATIENTS = "visitbench_cohorts.scoring:read_patients"
_SHOWN_VISITS = 4
_CHECKED_EXAMPLES, _TOLERANCE = 256, 2e-3

Say = Callable[[str], None]


@dataclass(frozen=True)
class Member:
    model: Model
    spec: TrialSpec
    weight: float = 1.0


@dataclass(frozen=True)
class Predictor:
    members: Sequence[Member]
    """One, unless it is an ensemble."""
    threshold: Threshold

    def predict(self, examples: Examples) -> Iterator[np.ndarray]:
        """In blocks. The examples may hold more inputs than a model reads."""
        each = (predict(m.model, examples.reading(m.spec.inputs), m.spec.protocol) for m in self.members)
        for blocks in zip(*each, strict=True):
            yield blend(blocks, [member.weight for member in self.members])

    def explain(self, example: Examples) -> Explanation | None:
        (first, *others) = self.members
        return None if others else first.model.explain(example.reading(first.spec.inputs).without_targets())


@dataclass(frozen=True)
class Trained:
    results: Results
    cohort: CohortRecord
    entrant: Entrant
    split: int
    entry: Entry

    @property
    def trial(self) -> Trial:
        return self.results.chosen(self.cohort.name, self.entrant.name)[self.split]

    def predictor(self, say: Say) -> Predictor:
        if self.entrant.kind == "file":
            raise InputError(f"{self.entrant.name} is a file of scores, so it has no model to run.")
        if self.entrant.kind == "trained":
            return self._single(say)
        members = []
        for name, weight in self.entry.weights.items():
            (member,) = find_trained(self.results, name, self.cohort.name, self.split)._single(say).members
            members.append(replace(member, weight=weight))
        return Predictor(members, self.entry.threshold)

    def _single(self, say: Say) -> Predictor:
        """From its weights if they give the stored predictions, or else trained again."""
        spec, store = self._spec(), self.results.store
        changed = spec.code != self.trial.spec.code
        if not store.has_weights(self.trial):
            say("This trial's weights were dropped or damaged, so it is being trained again.")
        elif model := self._loaded(spec, changed):
            return Predictor([Member(model, spec)], self.entry.threshold)
        else:
            say(
                f"The code of {spec.model} has changed, and the stored weights no longer give the stored "
                "predictions. It is being trained again, so its scores may differ from the tables'."
            )
        model = fit_model(spec, store, replace(trial_context(Job(spec), store), checkpoint=None))
        valid = read_examples(store, spec.cohort, spec.inputs).take(self.entry.split.valid)
        rule = OBJECTIVES[valid.schema.objective].thresholds[spec.protocol]
        threshold = rule.choose(valid.truth(), validate(model, valid, spec.protocol)[1])
        return Predictor([Member(model, spec)], threshold)

    def _spec(self) -> TrialSpec:
        """The trial's, with today's code and this run's cohort."""
        spec, entrant = self.trial.spec, self.entrant
        config = dict(spec.config)
        if spec.revision and "encoder" in entrant.config.keys() - entrant.space.keys():
            # The encoder may have moved since the trial ran. The latest run knows where it is.
            config["encoder"] = entrant.config["encoder"]
        validated(
            load_model_class(spec.model).config_class(),
            config,
            f"{spec.model} has changed since it was trained",
        )
        changes = {"config": config, "code": trial_code(spec.model), "cohort": self.cohort.summary.digest}
        spec = TrialSpec(**spec.model_dump() | changes)
        if encoder_revision(spec) != spec.revision:
            raise InputError("The encoder's files have changed since this model was trained.")
        return spec

    def _loaded(self, spec: TrialSpec, changed: bool) -> Model | None:
        store, model_class = self.results.store, load_model_class(spec.model)
        examples = read_examples(store, spec.cohort, spec.inputs)
        model = create(model_class, model_class.config_class()(**spec.config), examples.schema, spec.seed)
        try:
            model.load(
                store.folder(self.trial.key) / WEIGHTS,
                replace(trial_context(Job(spec), store), checkpoint=None),
            )
            if not changed:
                return model
            stored = next(self.entry.predictions("test"))[:_CHECKED_EXAMPLES]
            found = next(predict(model, examples.take(self.entry.split.test[: len(stored)]), spec.protocol))
        except Exception:
            if changed:
                return None
            raise
        return model if np.abs(found - stored).max() <= _TOLERANCE else None

    def read_patients(self, data: Sequence[Path], reference: Path | None, settings: Settings) -> NewPatients:
        if others := [key for key in settings if not key.startswith(COHORT)]:
            raise InputError(
                f"A trained model's settings are fixed. --set takes only cohort.KEY, not '{others[0]}'."
            )
        task, schema = self.cohort.summary.task, self.entry.cohort.schema
        kind = load_task(task).settings_class()
        trained = {key: value for key, value in self.cohort.settings.items() if key in kind.model_fields}
        values = cohort_settings([flatten({"cohort": trained}), settings])
        request = CohortRequest(
            task, find_data(data), validated(kind, values, "cohort"), reference, self.results.run.protocol
        )
        return resolve(READ_PATIENTS)(request, schema.reading(self.entrant.inputs))

    def find_row(self, new: Cohort | None, patient: str | None, visit: str | None) -> int:
        """One example, of new patients or the model's own cohort. By default one with the longest history."""
        cohort = new or self.entry.cohort
        examples, rows = cohort.examples, np.arange(len(cohort.examples))
        if patient is not None:
            rows = rows[examples.patients == cohort.patient_ids.index(patient).as_py()]
        if visit is not None:
            rows = rows[np.array(cohort.visit_ids.to_pylist())[rows] == visit]
        if not len(rows):
            raise InputError("No example has that --patient and --visit. A filter may have dropped it.")
        if patient is None and visit is None:
            rows = rows if new else self.entry.split.test
            return int(rows[np.minimum(examples.history.lengths[rows], _SHOWN_VISITS).argmax()])
        return int(rows[-1])


def find_trained(results: Results, model: str | None, cohort: str | None, split: int) -> Trained:
    """Without a model's name, ours or else the paper's; without a cohort's, the first that has the model."""
    cohorts = results.run.cohorts
    if cohort is not None and cohort not in (names := [record.name for record in cohorts]):
        raise unknown("cohort", cohort, names)
    offered = [(record, m) for record in cohorts if cohort in (None, record.name) for m in record.models]
    models = unique(m.name for _, m in offered)
    usual = [name for name in results.run.report.ours if name in models]
    usual += [m.name for _, m in offered if m.role == "proposed" or len(models) == 1]
    if not (model or usual):
        raise InputError(f"Give --model: {', '.join(models)}.")
    name = find_model(model, models) if model else usual[0]
    record, found = next((record, m) for record, m in offered if m.name == name)
    entries = entries_of(results, record)[found.name]
    if split not in entries:
        finished = ", ".join(map(str, entries)) or "none"
        raise InputError(
            f"{found.name} has no finished split {split} on {record.name}. Finished: {finished}."
        )
    return Trained(results, record, found, split, entries[split])
