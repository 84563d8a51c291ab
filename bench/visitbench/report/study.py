"""One cohort of one run: its scores, and what has to be said wherever they are shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from visitbench.core.names import NOTES
from visitbench.core.summary import SIMULATED_CAVEAT
from visitbench.core.words import counted, listed, slug, unique
from visitbench.evaluation.comparisons import best_of
from visitbench.evaluation.intervals import Sample
from visitbench.evaluation.metrics import Score
from visitbench.evaluation.objectives import OBJECTIVES, Objective
from visitbench.report.lineup import lineup, ours_of
from visitbench.results.runs import Results, SearchResult
from visitbench.results.scores import CohortScores
from visitbench.store.records import FORMAT, CohortRecord, Entrant, Role, RunRecord, Trial

_PUBLISHED_CAVEAT = (
    "Made under the published protocol, which chooses epochs, thresholds and hyperparameters on the test "
    "patients: these scores are optimistic."
)
_FORMAT_1_CAVEAT = (
    "Made by the rules of visitbench 0.1 (store format 1): only popularity was barred from drugs already "
    "had, networks stopped at a fixed cap on epochs, thresholds were tenths or 0.5, and drugs had all of "
    "their ATC classes. Run the suite again for today's rules."
)
_MOST_OURS, _SIDE_BY_SIDE = 3, 6


def data_caveats(run: RunRecord, cohort: CohortRecord) -> list[str]:
    """What must be said of anything trained on this cohort under this run's rules."""
    caveats = [*cohort.summary.caveats, *cohort.design.caveats]
    if run.protocol == "published":
        caveats.append(_PUBLISHED_CAVEAT)
    if run.format < FORMAT:
        caveats.append(_FORMAT_1_CAVEAT)
    return caveats


def _by_model(what: str, titles: Mapping[str, list[str]]) -> str:
    """A sentence that gives each value with its models. The commonest needs none, if they are many."""
    if len(titles) < 2:
        return "".join(f"{what}: {value}." for value in titles)
    usual, *others = sorted(titles, key=lambda value: -len(titles[value]))
    first, *rest = (f"{value} for {listed(titles[value])}" for value in (usual, *others))
    return f"{what}: {f'{usual}, but' if len(titles[usual]) > 2 else f'{first};'} {'; '.join(rest)}."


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

    def note_configs(self, key: str) -> list[tuple[Entrant, dict[str, Any]]]:
        """The chosen configurations that have this key, of the models that read notes."""
        return [
            (model, config)
            for model in self.entrants
            for config in [trial.spec.config for trial in self.chosen(model).values()] or [model.config]
            if NOTES in model.inputs and key in config
        ]

    # Words

    def stem(self, kind: str, metric: str = "") -> str:
        """The first of `shown_metrics` adds nothing to it."""
        further = (
            f"-{slug(metric.replace('@', '-').replace('_', '-'))}" if metric in self.shown_metrics[1:] else ""
        )
        return f"{slug(self.cohort.name)}-{kind}{further}"

    @property
    def source(self) -> str:
        return self.cohort.summary.shown_source

    @property
    def target(self) -> str:
        return self.cohort.summary.wording.target

    @property
    def label(self) -> str:
        return self.cohort.summary.wording.label

    @cached_property
    def token_cuts(self) -> dict[str, int | None]:
        """How many tokens of a note each model reads, where it has a `max_tokens`; None for all."""
        return {model.name: config["max_tokens"] for model, config in self.note_configs("max_tokens")}

    def note_reading(self, models: Sequence[Entrant]) -> str:
        """How much of each note these models read."""
        readers = defaultdict(list)
        for model in (model for model in models if model.name in self.token_cuts):
            cut = self.token_cuts[model.name]
            readers[f"its first {cut:,} tokens" if cut else "the whole"].append(model.title)
        return _by_model("Read of each note", readers)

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
            if model.inputs and model.kind == "trained":
                readers[listed(model.inputs)].append(model.title)
        return " ".join(unique([_by_model("Inputs", readers), self.note_reading(models)]))

    @property
    def provenance(self) -> str:
        return f"{self.setting} {self.averaging}"

    @cached_property
    def caveats(self) -> list[str]:
        return unique(
            [
                *data_caveats(self.run, self.cohort),
                *self.departures,
                self._shortfall(),
            ]
        )

    @property
    def warnings(self) -> list[str]:
        """The caveats without which a figure would mislead, wherever it is pasted."""
        return unique(
            [
                SIMULATED_CAVEAT if self.cohort.summary.simulated else "",
                _PUBLISHED_CAVEAT if self.run.protocol == "published" else "",
                "Made by the rules of visitbench 0.1." if self.run.format < FORMAT else "",
                self._shortfall(),
            ]
        )

    def imports(self, models: Sequence[Entrant]) -> list[str]:
        """What must be said of the models whose scores came from a file."""
        found = []
        for model in (model for model in models if model.kind == "file"):
            trials = self.chosen(model).values()
            found.append(f"{model.title}: scores from a file, so what its model was shown is not checked.")
            if any(trial.threshold is not None for trial in trials):
                found.append(
                    f"{model.title} lacks some validation examples, so its threshold is 0.5, not tuned."
                )
            if ignored := max((trial.ignored_rows for trial in trials), default=0):
                found.append(
                    f"{model.title}: up to {counted(ignored, 'row')} of no scored visit and label were "
                    "ignored."
                )
        return found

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
