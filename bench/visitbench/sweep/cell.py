"""The search for one model on one split, as trials."""

from collections.abc import Callable

from pydantic import ValidationError

from visitbench.core.trial import TrialSpec, digest_of
from visitbench.sweep.entrants import Entrant
from visitbench.sweep.procedure import split_seed
from visitbench.sweep.records import CellRecord, CohortRecord, RunRecord
from visitbench.sweep.searches import FAILED, Choice, most_trials, start_search
from visitbench.sweep.trial import trial_code


class Cell:
    def __init__(
        self, run: RunRecord, cohort: CohortRecord, entrant: Entrant, split: int, batch: int
    ) -> None:
        model = entrant.record
        self._run, self._entrant, self._split, self.summary = run, entrant, split, cohort.summary
        self.footprint = entrant.footprint(model.config)
        for encoder in model.space.get("encoder", ()):
            entrant.footprint(model.config | {"encoder": encoder})
        budget = min(run.trials, most_trials(run.search, model.space))
        self.first = self._spec(model.config)
        course = [self.first.key, run.search, list(model.space.items()), budget, batch]
        self.record = CellRecord(
            cohort=cohort.name, model=model.name, split=split, identity=digest_of(course), expected=budget
        )
        self._steps = start_search(run.search, model.config, model.space, split_seed(run.seed, split), batch)
        self._batch: list[TrialSpec | None] | None = None

    @property
    def cost(self) -> float:
        return self.footprint.cost * self.summary.examples

    def advance(self, score_of: Callable[[str], float | None]) -> list[TrialSpec]:
        """Go as far as the known scores allow; returns the trials to wait for, or none at the end."""
        record = self.record
        while True:
            scores = [score_of(spec.key) if spec else FAILED for spec in self._batch or ()]
            if None in scores:
                return [spec for spec in self._batch or () if spec and score_of(spec.key) is None]
            if record.last_asked:
                return []
            try:
                known = [score for score in scores if score is not None]
                choices = next(self._steps) if self._batch is None else self._steps.send(known)
            except StopIteration:
                record.last_asked, record.expected, self._batch = True, len(record.keys), []
                return []
            self._batch = [self._ask(choice) for choice in choices]

    def _ask(self, choice: Choice) -> TrialSpec | None:
        """None for a choice past the budget, or one that the model's config refuses, which costs nothing."""
        record = self.record
        if record.last_asked:
            return None
        try:
            spec = self._spec(choice)
        except ValidationError:
            return None
        if spec.key not in record.keys:
            record.keys.append(spec.key)
        record.last_asked = len(record.keys) == record.expected
        return spec

    def _spec(self, choice: Choice) -> TrialSpec:
        model_class = self._entrant.model_class
        config = model_class.config_class()(**choice)
        return TrialSpec(
            cohort=self.summary.digest,
            split=self._split,
            seed=self._run.seed,
            protocol=self._run.protocol,
            model=self._entrant.reference,
            config=config.model_dump(mode="json"),
            code=trial_code(self._entrant.reference),
            revision=model_class.footprint(config).revision,
        )
