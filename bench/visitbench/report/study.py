"""One cohort of one run: its scores, and what has to be said wherever they are shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from visitbench.core.names import NOTES
from visitbench.core.words import counted, listed, slug, unique
from visitbench.evaluation.comparisons import best_of
from visitbench.evaluation.intervals import Sample
from visitbench.evaluation.metrics import Score
from visitbench.evaluation.objectives import OBJECTIVES, Objective
from visitbench.results.runs import Results, SearchResult
from visitbench.results.scores import CohortScores
from visitbench.store.records import FORMAT, CohortRecord, Entrant, Role, RunRecord, Trial

_PUBLISHED_CAVEAT = (
    "Made under the published protocol, which chooses epochs, thresholds and hyperparameters on the test "
    "patients: these scores are optimistic."
)
_FORMAT_1_CAVEAT = (
    "Made by the rules of visitbench 0.1 (store format 1): only popularity was barred from drugs "
    "already had, "
    "networks stopped at a fixed cap on epochs, thresholds were tenths or 0.5, and drugs had all of "
    "their ATC "
    "classes. Run the suite again for today's rules."
)
_WHOLE_NOTE_CONTROL = "tfidf"


def data_caveats(run: RunRecord, cohort: CohortRecord) -> list[str]:
    """What must be said of anything trained on this cohort under this run's rules."""
    caveats = [*cohort.summary.caveats, *cohort.design.caveats]
    if run.protocol == "published":
        caveats.append(_PUBLISHED_CAVEAT)
    if run.format < FORMAT:
        caveats.append(_FORMAT_1_CAVEAT)
    return caveats


@dataclass(frozen=True, eq=False)
class Study:
    scores: CohortScores
    departures: Sequence[str] = ()
    """Caveats on how the run departs from a paper."""

    # Scores

    @property
    def results(self) -> Results:
        return self.scores.results

    @property
    def run(self) -> RunRecord:
        return self.results.run

    @property
    def cohort(self) -> CohortRecord:
        return self.scores.cohort

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.cohort.summary.objective]

    @property
    def headline(self) -> tuple[str, ...]:
        return self.objective.headline

    @property
    def main_metric(self) -> str:
        return self.objective.headline[0]

    @property
    def started(self) -> bool:
        """Whether any model has finished a split."""
        return any(self.scores.scored.values())

    def title(self, metric: str) -> str:
        return self.scores.metrics[metric].full_title

    def values(self, model: Entrant, metric: str) -> dict[int, float]:
        """By split."""
        return {split: score.value for split, score in self.scores.of(model.name, metric).items()}

    def samples(self, model: Entrant, metric: str) -> dict[int, Sample]:
        """By split, for intervals and tests."""
        return self.scores.samples(model.name, metric)

    def of_any(self, metric: str) -> list[Score]:
        """One for each split, from any model: for what depends on the test patients alone."""
        found = (self.scores.of(model, metric) for model in self.scores.scored)
        return list({split: score for scores in found for split, score in scores.items()}.values())

    def searches(self, model: Entrant) -> list[SearchResult]:
        return self.results.searches_of(self.cohort.name, model.name)

    def chosen(self, model: Entrant) -> dict[int, Trial]:
        return self.results.chosen(self.cohort.name, model.name)

    # Models

    @cached_property
    def models(self) -> list[Entrant]:
        """Those of the main tables: all but the variants of a model that also ran unchanged."""
        plain = {model.id for model in self.cohort.models if not model.variant}
        return [model for model in self.cohort.models if not (model.variant and model.id in plain)]

    def best(self, *roles: Role) -> Entrant | None:
        """By the main metric, among the main tables' models with these roles."""
        rivals = {model.name: model for model in self.models if model.role in roles}
        name = best_of({name: self.values(model, self.main_metric) for name, model in rivals.items()})
        return rivals[name] if name else None

    @cached_property
    def featured(self) -> list[Entrant]:
        """The best model of each kind, for where there is no room for all."""
        found = [self.best("proposed") or self.best("ablation"), self.best("user"), self.best("baseline")]
        return [model for model in (*found, self.best("control")) if model]

    def note_configs(self, key: str) -> list[tuple[Entrant, dict[str, Any]]]:
        """The chosen configurations that have this key, of the models that read notes."""
        return [
            (model, config)
            for model in self.cohort.models
            for config in [trial.spec.config for trial in self.chosen(model).values()] or [model.config]
            if NOTES in model.inputs and key in config
        ]

    # Words

    def stem(self, kind: str) -> str:
        return f"{slug(self.cohort.name)}-{kind}"

    @property
    def source(self) -> str:
        return self.cohort.summary.shown_source

    @property
    def target(self) -> str:
        return self.cohort.summary.wording.target

    @property
    def label(self) -> str:
        return self.cohort.summary.wording.label

    @property
    def token_cut(self) -> str:
        """How much of a note the models with a `max_tokens` read; empty if there are none."""
        cuts = sorted({config["max_tokens"] for _, config in self.note_configs("max_tokens")})
        return (
            f"the first {' to '.join(unique(f'{cut:,}' for cut in (cuts[0], cuts[-1])))} tokens"
            if cuts
            else ""
        )

    @property
    def setting(self) -> str:
        patients = counted(self.cohort.summary.patients, "patient")
        return (
            f"Cohort {self.cohort.name} ({self.source}; {self.target}; {patients}), {self.run.protocol} "
            "protocol."
        )

    @property
    def interval_kind(self) -> str:
        if self.cohort.design.resamples_patients:
            return "patient-and-seed"
        return (
            "Nadeau-Bengio corrected" if self.scores.corrected and self.cohort.design.overlap else "Student"
        )

    @property
    def test_kind(self) -> str:
        if self.cohort.design.resamples_patients:
            return "paired t-test over test patients and seeds"
        return (
            "paired t-test with the Nadeau-Bengio correction"
            if self.cohort.design.overlap
            else "paired t-test"
        )

    @property
    def has_intervals(self) -> bool:
        return self.cohort.splits > 1 or self.cohort.design.resamples_patients

    @property
    def averaging(self) -> str:
        if not self.has_intervals:
            return f"From {self.cohort.design.caption}, so there are no intervals."
        return f"Mean and 95% {self.interval_kind} interval over {self.cohort.design.caption}."

    @property
    def tuning(self) -> str:
        """Empty after a search."""
        if self.run.search != "none":
            return ""
        widths = {model.config["width"] for model in self.models if "width" in model.config}
        shared = f", and all networks have width {min(widths)}" if len(widths) == 1 else ""
        return f"Untuned: no hyperparameter was searched{shared}."

    def reading(self, models: Sequence[Entrant]) -> str:
        """What each of these models read."""
        readers = defaultdict(list)
        for model in models:
            if model.inputs:
                readers[listed(model.inputs)].append(model.title)
        if len(readers) < 2:
            return "".join(f"Inputs: {inputs}." for inputs in readers)
        return f"Inputs: {'; '.join(f'{inputs} for {listed(titles)}' for inputs, titles in readers.items())}."

    @property
    def provenance(self) -> str:
        return f"{self.setting} {self.averaging}"

    @cached_property
    def caveats(self) -> list[str]:
        return unique(
            [
                *data_caveats(self.run, self.cohort),
                *self.departures,
                self._unequal_reading(),
                self._shortfall(),
            ]
        )

    @property
    def absences(self) -> list[str]:
        """The models that cannot run on this cohort, by reason."""
        names = defaultdict(list)
        for name, reason in self.cohort.left_out.items():
            names[reason].append(name)
        return [
            f"Left out: {listed(found)}, {'each of which' if len(found) > 1 else 'which'} {reason}."
            for reason, found in names.items()
        ]

    def _shortfall(self) -> str:
        searches = [search for search in self.results.searches if search.record.cohort == self.cohort.name]
        missing = sum(search.chosen is None for search in searches)
        failed = len({key for search in searches for key in search.record.failed})
        parts = [f"{missing} of {len(searches)} model and split pairs have no result"] if missing else []
        parts += [f"{counted(failed, 'trial')} failed"] if failed else []
        return f"Incomplete: {listed(parts)}." if parts else ""

    def _unequal_reading(self) -> str:
        if not (self.token_cut and any(model.id == _WHOLE_NOTE_CONTROL for model in self.cohort.models)):
            return ""
        return (
            f"The {_WHOLE_NOTE_CONTROL} control reads each whole note, but models on word vectors or BERT "
            f"read only {self.token_cut} (max_tokens), so they are not compared on the same text."
        )
