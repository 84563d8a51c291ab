"""A run's chosen model, back from the store, and the patients to use it on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from visitbench.core.cohort import Cohort, NewPatients
from visitbench.core.errors import InputError, unknown
from visitbench.core.examples import Examples
from visitbench.core.loading import load_model_class, resolve
from visitbench.core.model import Model, checked_predict, create
from visitbench.core.summary import CohortRequest
from visitbench.evaluation.tasks import barred
from visitbench.sweep.predictions import read_cohort, read_predictions
from visitbench.sweep.records import CohortRecord, ModelRecord, Trial
from visitbench.sweep.request import find_data
from visitbench.sweep.results import Results
from visitbench.sweep.settings import COHORT, Settings, cohort_settings, flatten
from visitbench.sweep.store import WEIGHTS
from visitbench.sweep.trial import encoder_revision, fit_model, trial_code, trial_context

READ_PATIENTS = "visitbench_cohorts.scoring:read_patients"
_SHOWN_VISITS = 4


@dataclass(frozen=True)
class Trained:
    results: Results
    cohort: CohortRecord
    record: ModelRecord
    trial: Trial

    @property
    def own_cohort(self) -> Cohort:
        return read_cohort(self.results.store, self.cohort.summary.digest)

    def model(self, say: Callable[[str], None]) -> Model:
        spec, store, record = self.trial.spec, self.results.store, self.record
        if spec.revision and "encoder" in record.config.keys() - record.space.keys():
            # The encoder may have moved since the trial ran. The latest run knows where it is.
            spec = spec.model_copy(update={"config": spec.config | {"encoder": record.config["encoder"]}})
        model_class, context = (
            load_model_class(spec.model),
            replace(trial_context(spec, store), checkpoint=None),
        )
        config = model_class.config_class()(**spec.config)
        if encoder_revision(spec) != spec.revision:
            raise InputError("The encoder's files have changed since this model was trained.")
        changed = trial_code(spec.model) != spec.code
        outdated = InputError(f"{spec.model} has changed since it was trained. Repeat `bench run`.")
        if not store.has_weights(spec.key, self.trial):
            if changed:
                raise outdated
            say("This trial's weights were dropped or damaged, so it is being trained again.")
            return fit_model(spec, store, context)
        model = create(model_class, config, self.own_cohort.schema, context.seed)
        try:
            model.load(store.folder(spec.key) / WEIGHTS, context)
        except Exception:
            if changed:
                raise outdated from None
            raise
        if changed:
            say(f"The code of {spec.model} has changed since it was trained; the stored weights are used.")
        return model

    def scores(self, model: Model, examples: Examples) -> np.ndarray:
        return barred(examples, checked_predict(model, examples), self.trial.spec.protocol)

    def read_patients(self, data: Sequence[Path], reference: Path | None, settings: Settings) -> NewPatients:
        for key in (key for key in settings if not key.startswith(COHORT)):
            raise InputError(
                f"A trained model's settings are fixed. --set takes only cohort.KEY, not '{key}'."
            )
        trained = flatten({"cohort": self.cohort.settings.model_dump()})
        task, protocol = self.cohort.summary.task, self.results.run.protocol
        request = CohortRequest(
            task, find_data(data), reference, cohort_settings([trained, settings]), protocol
        )
        return resolve(READ_PATIENTS)(request, self.own_cohort.schema)

    def find_example(self, new: Cohort | None, patient: str | None, visit: str | None) -> Examples:
        """One example, of new patients or the model's own cohort. By default one with the longest history."""
        cohort = new or self.own_cohort
        examples, rows = cohort.examples, np.arange(len(cohort.examples))
        if patient is not None:
            rows = rows[examples.patients == cohort.patient_ids.index(patient).as_py()]
        if visit is not None:
            rows = rows[np.array(cohort.visit_ids.to_pylist())[rows] == visit]
        if not len(rows):
            raise InputError("No example has that --patient and --visit. A filter may have dropped it.")
        if patient is None and visit is None:
            rows = rows if new else read_predictions(self.results.store, self.trial).rows
            lengths = np.minimum(examples.history.lengths[rows], _SHOWN_VISITS)
            rows = rows[[lengths.argmax()]]
        return examples.take(rows[-1:])


def find_trained(results: Results, model: str | None, cohort: str | None, split: int) -> Trained:
    """Without a model's name, the paper's model; without a cohort's, the first that has the model."""
    cohorts = results.run.cohorts
    if cohort is not None and cohort not in (names := [record.name for record in cohorts]):
        raise unknown("cohort", cohort, names)
    offered = [(record, m) for record in cohorts if cohort in (None, record.name) for m in record.models]
    matching = [
        (record, m)
        for record, m in offered
        if model == m.name or (model is None and (m.role == "proposed" or len(offered) == 1))
    ]
    if not matching:
        models = dict.fromkeys(m.name for _, m in offered)
        raise unknown("model", model, models) if model else InputError(f"Give --model: {', '.join(models)}.")
    record, found = matching[0]
    chosen = results.chosen(record.name, found.name)
    if split not in chosen:
        finished = ", ".join(map(str, chosen)) or "none"
        raise InputError(
            f"{found.name} has no finished split {split} on {record.name}. Finished: {finished}."
        )
    return Trained(results, record, found, chosen[split])
