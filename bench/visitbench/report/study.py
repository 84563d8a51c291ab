"""One cohort of one run: its scores, and what has to be said wherever they are shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from visitbench.evaluation.comparisons import best_of
from visitbench.report import metrics
from visitbench.report.text import counted, listed, slug, unique
from visitbench.sweep.catalog import Role
from visitbench.sweep.records import CohortRecord, ModelRecord, RunRecord, Trial
from visitbench.sweep.results import CellResult, Results
from visitbench.sweep.scores import ScoreRow

_PUBLISHED_CAVEAT = (
    "Made under the published protocol, which chooses epochs, thresholds and hyperparameters on the test "
    "patients: these scores are optimistic."
)
_ORDER_CAVEAT = (
    "The published protocol orders each patient's visits by ID, not time, so a model's input may hold visits "
    "that came after its target."
)
_WHOLE_NOTE_CONTROL = "tfidf"
_PAPERS_ENCODER = "Bio_ClinicalBERT"


def data_caveats(run: RunRecord, cohort: CohortRecord) -> list[str]:
    """What must be said of anything trained on this cohort under this run's protocol."""
    if run.protocol != "published":
        return list(cohort.summary.caveats)
    return [*cohort.summary.caveats, _PUBLISHED_CAVEAT, *[_ORDER_CAVEAT] * (cohort.summary.task != "notes")]


@dataclass(frozen=True, eq=False)
class Study:
    results: Results
    cohort: CohortRecord
    corrected: bool
    """Whether intervals carry Nadeau and Bengio's correction. Tests always do."""
    scores: Mapping[tuple[str, str], Sequence[ScoreRow]]
    """By model and metric."""

    @classmethod
    def all_of(cls, results: Results, rows: Iterable[ScoreRow], corrected: bool) -> list[Study]:
        scores: dict[str, dict[tuple[str, str], list[ScoreRow]]] = defaultdict(dict)
        for row in rows:
            scores[row.cohort].setdefault((row.model, row.metric), []).append(row)
        return [cls(results, cohort, corrected, scores[cohort.name]) for cohort in results.run.cohorts]

    # Scores

    @property
    def run(self) -> RunRecord:
        return self.results.run

    @property
    def is_notes(self) -> bool:
        return self.cohort.summary.task == "notes"

    @property
    def ordered_by_id(self) -> bool:
        return self.run.protocol == "published" and not self.is_notes

    @property
    def one_split(self) -> bool:
        return self.run.protocol == "published" and self.is_notes

    @property
    def headline(self) -> tuple[str, str, str]:
        return metrics.HEADLINE[self.cohort.summary.task]

    @property
    def main_metric(self) -> str:
        return self.headline[0]

    def values(self, model: ModelRecord, metric: str) -> dict[int, float]:
        """By split."""
        return {row.split: row.value for row in self.scores.get((model.name, metric), ())}

    def rows_of(self, metric: str) -> list[ScoreRow]:
        """One for each split, from any model: for what depends on the test patients alone."""
        rows = (row for (_, name), found in self.scores.items() if name == metric for row in found)
        return list({row.split: row for row in rows}.values())

    def cells(self, model: ModelRecord) -> list[CellResult]:
        return self.results.cells_of(self.cohort.name, model.name)

    def chosen(self, model: ModelRecord) -> dict[int, Trial]:
        return self.results.chosen(self.cohort.name, model.name)

    # Models

    @cached_property
    def models(self) -> list[ModelRecord]:
        """Those of the main tables: all but the variants of a model that also ran unchanged."""
        plain = {model.id for model in self.cohort.models if not model.variant}
        return [model for model in self.cohort.models if not (model.variant and model.id in plain)]

    def best(self, *roles: Role) -> ModelRecord | None:
        """By the main metric, among the main tables' models with these roles."""
        rivals = {model.name: model for model in self.models if model.role in roles}
        name = best_of({name: self.values(model, self.main_metric) for name, model in rivals.items()})
        return rivals[name] if name else None

    @cached_property
    def featured(self) -> list[ModelRecord]:
        """The best model of each kind, for where there is no room for all."""
        found = [self.best("proposed") or self.best("ablation"), self.best("user"), self.best("baseline")]
        return [model for model in (*found, self.best("control")) if model]

    def _configs(self, key: str) -> list[tuple[ModelRecord, dict[str, Any]]]:
        """The notes models' chosen configurations that have this key."""
        return [
            (model, config)
            for model in self.cohort.models
            for config in [trial.spec.config for trial in self.chosen(model).values()] or [model.config]
            if self.is_notes and key in config
        ]

    # Words

    def stem(self, kind: str) -> str:
        return f"{slug(self.cohort.name)}-{kind}"

    @property
    def source(self) -> str:
        return "simulated " * self.cohort.summary.simulated + self.cohort.summary.source

    @property
    def target(self) -> str:
        if self.is_notes:
            return "disease risk from notes"
        return (
            "next-visit drugs, repeats included" if self.cohort.settings.repeats else "new next-visit drugs"
        )

    @property
    def data(self) -> str:
        patients = counted(self.cohort.summary.patients, "patient")
        return f"Cohort {self.cohort.name} ({self.source}; {self.target}; {patients})"

    @property
    def token_cut(self) -> str:
        """How much of a note the models with a `max_tokens` read; empty if there are none."""
        cuts = sorted({config["max_tokens"] for _, config in self._configs("max_tokens")})
        if not cuts:
            return ""
        span = f"{cuts[0]:,}" + f" to {cuts[-1]:,}" * (len(cuts) > 1)
        return f"the first {span} tokens"

    @property
    def setting(self) -> str:
        return f"{self.data}, {self.run.protocol} protocol."

    @property
    def interval_kind(self) -> str:
        return "Nadeau-Bengio corrected" if self.corrected else "Student"

    @property
    def averaging(self) -> str:
        if self.cohort.splits == 1:
            return "One 80/20 split by patient, so there are no intervals."
        if self.one_split:
            return f"Mean and 95% Student interval over {self.cohort.splits} seeds on one 80/20 split."
        splits = f"{self.cohort.splits} random 80/20 splits by patient"
        return f"Mean and 95% {self.interval_kind} interval over {splits}."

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
        models = *self._encoder_caveats(), self._unequal_reading()
        return unique([*data_caveats(self.run, self.cohort), *models, self._shortfall()])

    @property
    def absences(self) -> list[str]:
        """The models that cannot run on this cohort, by reason."""
        names = defaultdict(list)
        for name, reason in self.cohort.left_out.items():
            names[reason].append(name)
        return [
            f"Left out: {listed(found)}, {'each of ' * (len(found) > 1)}which {reason}."
            for reason, found in names.items()
        ]

    def _shortfall(self) -> str:
        cells = [cell for cell in self.results.cells if cell.record.cohort == self.cohort.name]
        missing = sum(cell.chosen is None for cell in cells)
        failed = len({key for cell in cells for key in cell.record.failed})
        parts = [f"{missing} of {len(cells)} model and split pairs have no result"] if missing else []
        parts += [f"{counted(failed, 'trial')} failed"] if failed else []
        return f"Incomplete: {listed(parts)}." if parts else ""

    def _unequal_reading(self) -> str:
        if not (self.token_cut and any(model.id == _WHOLE_NOTE_CONTROL for model in self.cohort.models)):
            return ""
        return (
            f"The {_WHOLE_NOTE_CONTROL} control reads each whole note, but models on word vectors or BERT "
            f"read only {self.token_cut} (max_tokens), so they are not compared on the same text."
        )

    def _encoder_caveats(self) -> list[str]:
        configs = self._configs("encoder")
        encoders = unique(PurePath(str(config["encoder"])).name for _, config in configs)
        others = [name for name in encoders if _PAPERS_ENCODER.lower() not in name.lower()]
        frozen = unique(model.title for model, config in configs if config.get("frozen"))
        found = []
        if len(others) < len(encoders) and self.cohort.summary.source.startswith("MIMIC"):
            found.append(
                f"{_PAPERS_ENCODER} was pretrained on MIMIC-III notes, so it may have read the test notes."
            )
        if others:
            found.append(f"Deviation from the DSLAM paper: {listed(others)} replaces its encoder.")
        if frozen:
            where = "" if all(config.get("frozen") for _, config in configs) else f" in {listed(frozen)}"
            found.append(f"Deviation from the DSLAM paper: the encoder is frozen{where}, not fine-tuned.")
        return found
