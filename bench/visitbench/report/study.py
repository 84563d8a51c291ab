"""One cohort of one run: its scores, its models and the words for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from visitbench.core.words import counted, listed, slug, unique
from visitbench.evaluation.comparisons import best_of
from visitbench.evaluation.intervals import Sample
from visitbench.evaluation.metrics import Score
from visitbench.evaluation.objectives import OBJECTIVES, Objective
from visitbench.report.caveats import data_caveats, shortfall
from visitbench.report.lineup import lineup, ours_of
from visitbench.results.runs import Results, SearchResult
from visitbench.results.scores import CohortScores
from visitbench.store.records import CohortRecord, Entrant, Role, RunRecord, Trial

_MOST_OURS, _SIDE_BY_SIDE = 3, 6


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
        return tuple(self.scores.picked[:3]) or self.objective.headline

    @property
    def shown_metrics(self) -> Sequence[str]:
        """Those that get a table of their own for each comparison."""
        return self.scores.picked or [self.main_metric]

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
    def entrants(self) -> list[Entrant]:
        """All of the cohort's, as the report presents them."""
        return lineup(self.cohort.models, self.scores.settings)

    @cached_property
    def ours(self) -> list[Entrant]:
        """Our model and then its ablations; empty without `--ours`."""
        by_name = {model.name: model for model in self.entrants}
        return [by_name[name] for name in ours_of(self.cohort.models, self.scores.settings)]

    @cached_property
    def models(self) -> list[Entrant]:
        """Those of the main tables: all but the variants of another's model that also ran unchanged."""
        plain = {model.id for model in self.entrants if not model.variant}
        return [m for m in self.entrants if m in self.ours or not (m.variant and m.id in plain)]

    @property
    def trained(self) -> list[Entrant]:
        return [model for model in self.entrants if model.kind == "trained"]

    def competes(self, model: Entrant) -> bool:
        """An ensemble holds our model, so it is no rival to it."""
        return not (self.ours and model.role == "ensemble")

    def best(self, *roles: Role) -> Entrant | None:
        """By the main metric, among the main tables' models with these roles."""
        rivals = {model.name: model for model in self.models if model.role in roles}
        name = best_of({name: self.values(model, self.main_metric) for name, model in rivals.items()})
        return rivals[name] if name else None

    @cached_property
    def featured(self) -> list[Entrant]:
        """Ours and the best model of each other kind, for where there is no room for all."""
        leading = None if self.ours else self.best("proposed") or self.best("ablation")
        found = [
            *self.ours[:_MOST_OURS],
            leading,
            self.best("user"),
            self.best("baseline"),
            self.best("control"),
        ]
        return [model for model in found if model and self.scores.entries[model.name]]

    @property
    def few(self) -> list[Entrant]:
        """All of the models if they fit side by side, or else the featured ones, in the tables' order."""
        return [model for model in self.models if len(self.models) <= _SIDE_BY_SIDE or model in self.featured]

    # Words

    def stem(self, kind: str, metric: str = "") -> str:
        """The first of `shown_metrics` adds nothing to it."""
        stem = f"{slug(self.cohort.name)}-{kind}"
        if metric in self.shown_metrics[1:]:
            return f"{stem}-{slug(metric.replace('@', '-').replace('_', '-'))}"
        return stem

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
        if self.scores.corrected and self.cohort.design.overlap:
            return "Nadeau-Bengio corrected"
        return "Student"

    @property
    def test_kind(self) -> str:
        if self.cohort.design.resamples_patients:
            return "paired t-test over test patients and seeds"
        if self.cohort.design.overlap:
            return "paired t-test with the Nadeau-Bengio correction"
        return "paired t-test"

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

    @property
    def provenance(self) -> str:
        return f"{self.setting} {self.averaging}"

    @cached_property
    def caveats(self) -> list[str]:
        incomplete = shortfall(self.results, self.cohort)
        return unique([*data_caveats(self.run, self.cohort), *self.departures, incomplete])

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
