"""The search for one model on one split, as trials."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from visitbench.core.fingerprints import digest_of
from visitbench.core.model import Footprint, load_model_class
from visitbench.planning.strategies import FAILED, Choice, most_trials, start_search
from visitbench.store.records import CohortRecord, Entrant, RunRecord, SearchRecord, TrialSpec
from visitbench.trials.trial import trial_code


def split_seed(seed: int, split: int) -> int:
    """Every model, configuration and search of a split gets the same."""
    return int(digest_of([seed, split])[:7], 16)


class Search:
    def __init__(
        self, run: RunRecord, cohort: CohortRecord, entrant: Entrant, data: str, split: int, batch: int
    ) -> None:
        """`data` is the digest of the examples as this model sees them."""
        self.cohort, self._model_class = cohort, load_model_class(entrant.reference)
        self._shared: dict[str, Any] = {
            "cohort": cohort.summary.digest,
            "inputs": entrant.inputs,
            "data": data,
            "rows": cohort.rows[split],
            "seed": split_seed(run.seed, split),
            "protocol": run.protocol,
            "model": entrant.reference,
            "code": trial_code(entrant.reference),
        }
        self.footprint = self._footprint(entrant.config)
        for encoder in entrant.space.get("encoder", ()):
            self._footprint(entrant.config | {"encoder": encoder})
        budget = min(run.trials, most_trials(run.search, entrant.space))
        self.first = self._spec(entrant.config)
        course = [self.first.key, run.search, list(entrant.space.items()), budget, batch]
        self.record = SearchRecord(
            cohort=cohort.name, model=entrant.name, split=split, identity=digest_of(course), expected=budget
        )
        self._steps = start_search(run.search, entrant.config, entrant.space, self.first.seed, batch)
        self._batch: list[TrialSpec | None] | None = None

    @property
    def cost(self) -> float:
        return self.footprint.cost * self.cohort.summary.examples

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

    def _footprint(self, choice: Choice) -> Footprint:
        return self._model_class.footprint(self._model_class.config_class()(**choice))

    def _spec(self, choice: Choice) -> TrialSpec:
        config = self._model_class.config_class()(**choice).model_dump(mode="json")
        return TrialSpec(**self._shared, config=config, revision=self._footprint(choice).revision)
