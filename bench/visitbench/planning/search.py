"""The search for one model on one split, as trials."""

import math
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from visitbench.core.fingerprints import digest_of
from visitbench.core.model import Footprint, load_model_class
from visitbench.planning.strategies import FAILED, Choice, Round, drawn, halving, most_trials, start_search
from visitbench.store.records import CohortRecord, Entrant, RunRecord, SearchRecord, TrialSpec
from visitbench.trials.attempt import Job
from visitbench.trials.trial import trial_code

_RUNG_EXAMPLES = 15_000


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
        self.rungs = self._rungs() if run.search == "halving" else []
        course = [self.first.key, run.search, list(entrant.space.items()), budget, batch, self.rungs]
        self.record = SearchRecord(
            cohort=cohort.name, model=entrant.name, split=split, identity=digest_of(course), expected=budget
        )
        if run.search == "halving":
            self._steps = halving(
                drawn(entrant.config, entrant.space, self.first.seed, budget, self._allowed), self.rungs
            )
        else:
            self._steps = start_search(run.search, entrant.config, entrant.space, self.first.seed, batch)
        self._round: list[TrialSpec | None] | None = None
        self._epochs: int | None = None
        self.ended = False

    @property
    def cost(self) -> float:
        return self.footprint.cost * self.cohort.summary.examples

    def _rungs(self) -> list[int]:
        """A small cohort has short epochs, so its rungs come later and after fewer steps."""
        stretch = max(1, round(math.sqrt(_RUNG_EXAMPLES / self.cohort.summary.examples)))
        return [stretch * epochs for epochs in self._model_class.rungs]

    def advance(self, score_of: Callable[[str, int | None], float | None]) -> list[Job]:
        """Go as far as the known scores allow; returns the trials to wait for, or none at the end."""
        record = self.record
        while not self.ended:
            specs = self._round or []
            scores = [score_of(spec.key, self._epochs) if spec else FAILED for spec in specs]
            waiting = [spec for spec, score in zip(specs, scores, strict=True) if spec and score is None]
            if waiting:
                return [Job(spec, pause_after=self._epochs) for spec in waiting]
            if found := self._next_round([score for score in scores if score is not None]):
                record.stopped += [self._spec(choice).key for choice in found.stopped]
                self._round = [self._ask(choice) for choice in found.choices]
                self._epochs = found.epochs
            else:
                self.ended = True
                record.last_asked = True
                record.expected = len(record.keys)
        return []

    def _next_round(self, scores: list[float]) -> Round | None:
        if self.record.last_asked and self._epochs is None:
            return None
        try:
            return next(self._steps) if self._round is None else self._steps.send(scores)
        except StopIteration:
            return None

    def _allowed(self, choice: Choice) -> bool:
        try:
            self._model_class.config_class()(**choice)
        except ValidationError:
            return False
        return True

    def _ask(self, choice: Choice) -> TrialSpec | None:
        """None for a choice past the budget, or one that the model's config refuses, which costs nothing."""
        if not self._allowed(choice):
            return None
        record, spec = self.record, self._spec(choice)
        if spec.key not in record.keys:
            if record.last_asked:
                return None
            record.keys.append(spec.key)
        record.last_asked = len(record.keys) == record.expected
        return spec

    def _footprint(self, choice: Choice) -> Footprint:
        return self._model_class.footprint(self._model_class.config_class()(**choice))

    def _spec(self, choice: Choice) -> TrialSpec:
        config = self._model_class.config_class()(**choice).model_dump(mode="json")
        return TrialSpec(**self._shared, config=config, revision=self._footprint(choice).revision)
