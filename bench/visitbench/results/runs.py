"""A run as the store has it now, finished or not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from visitbench.core.errors import InputError, unknown
from visitbench.planning.suite import suite_name
from visitbench.store.opening import open_store
from visitbench.store.progress import best_trial
from visitbench.store.records import RunRecord, SearchRecord, Trial
from visitbench.store.store import Store


@dataclass(frozen=True)
class SearchResult:
    """One model on one split of one cohort."""

    record: SearchRecord
    trials: list[Trial]
    """Its finished trials, in the search's order."""
    stopped: list[Trial]
    """Those that lost at a rung."""

    @property
    def tried(self) -> list[Trial]:
        return sorted([*self.trials, *self.stopped], key=lambda trial: self.record.keys.index(trial.key))

    @property
    def over(self) -> bool:
        record = self.record
        ended = {*(trial.key for trial in self.trials), *record.failed, *record.stopped}
        return record.last_asked and ended.issuperset(record.keys)

    @property
    def chosen(self) -> Trial | None:
        """The best trial on validation, once the search is over, so that budgets are always equal."""
        best = best_trial(self.trials)
        return best if self.over and best and best.files else None


@dataclass(frozen=True)
class Results:
    store: Store
    run: RunRecord
    searches: list[SearchResult]

    @classmethod
    def of(cls, store: Store, run: RunRecord, known: Mapping[str, Trial] = {}) -> Results:
        """`known` holds trials that were already read."""
        keys = {key for search in run.searches for key in search.keys}
        trials = {key: trial for key in keys if (trial := known.get(key) or store.trial(key))}
        searches = []
        for record in run.searches:
            finished = [trials[key] for key in record.keys if key in trials and key not in record.stopped]
            stopped = [trial for key in record.stopped if (trial := trials.get(key) or store.paused(key))]
            searches.append(SearchResult(record, finished, stopped))
        return cls(store, run, searches)

    @property
    def folder(self) -> Path:
        """The shareable folder."""
        return self.store.out / self.run.name

    def searches_of(self, cohort: str, model: str) -> list[SearchResult]:
        return [
            search
            for search in self.searches
            if (search.record.cohort, search.record.model) == (cohort, model)
        ]

    def chosen(self, cohort: str, model: str) -> dict[int, Trial]:
        """The chosen trial of each finished split."""
        return {
            search.record.split: trial
            for search in self.searches_of(cohort, model)
            if (trial := search.chosen)
        }


def load_results(out: Path, suite: str | None = None) -> list[Results]:
    """The run with this suite's or folder's name, or all runs under `out`."""
    store = open_store(out)
    names = store.run_names()
    if not names:
        raise InputError(f"No results in {out}. Run `bench run` first, or give --out.")
    if suite is not None and suite_name(suite) not in names:
        raise InputError(f"{out}: {unknown('suite or --name', suite_name(suite), names)}")
    runs = {name: store.run(name) for name in (names if suite is None else [suite_name(suite)])}
    if damaged := [name for name, run in runs.items() if run is None]:
        raise InputError(
            f"The record of '{damaged[0]}' is damaged. Repeat its `bench run`; no trial is lost."
        )
    return [Results.of(store, run) for run in runs.values() if run]
