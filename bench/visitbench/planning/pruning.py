"""Only a search's best trial keeps its weights, and only the latest that led it keep their predictions."""

from collections.abc import Iterable
from typing import NamedTuple

from visitbench.planning.planner import Planner
from visitbench.store.predictions import prediction_bytes
from visitbench.store.progress import leaders, leaders_kept
from visitbench.store.records import RunRecord, Trial
from visitbench.store.store import RECORD


class _Needed(NamedTuple):
    weights: set[str]
    predictions: set[str]

    @classmethod
    def by(cls, searches: Iterable[Iterable[Trial]]) -> "_Needed":
        needed = cls(set(), set())
        for found in filter(None, map(leaders, searches)):
            needed.weights.add(found[-1].key)
            latest = found[-leaders_kept(prediction_bytes(found[-1])) :]
            needed.predictions.update(trial.key for trial in latest)
        return needed


class Pruner:
    """Drops a trial's files as soon as no search of any run can still choose it."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._weightless: set[str] = set()
        self._stopped: set[str] = set()
        self._others: dict[str, tuple[int, _Needed]] = {}

    def prune(self) -> None:
        planner, store = self._planner, self._planner.store
        needs = [_Needed.by(map(planner.finished_of, planner.searches)), *self._of_other_runs()]
        for key, trial in list(planner.trials.items()):
            if trial.files and not any(key in needed.predictions for needed in needs):
                planner.trials[key] = store.drop_files(trial)
            elif trial.files and key not in self._weightless and not any(key in n.weights for n in needs):
                store.drop_weights(key)
                self._weightless.add(key)
        records = [search.record for search in planner.searches]
        going_on = {key for record in records for key in record.keys if key not in record.stopped}
        for key in {key for record in records for key in record.stopped} - going_on - self._stopped:
            store.checkpoint(key).unlink(missing_ok=True)
            self._stopped.add(key)

    def _of_other_runs(self) -> list[_Needed]:
        store = self._planner.store
        for name in set(store.run_names()) - {self._planner.run.name}:
            written = (store.run_folder(name) / RECORD).stat().st_mtime_ns
            if self._others.get(name, (0,))[0] != written and (run := store.run(name)):
                self._others[name] = written, self._needed_by(run)
        return [needed for _, needed in self._others.values()]

    def _needed_by(self, run: RunRecord) -> _Needed:
        keys = ([key for key in search.keys if key not in search.stopped] for search in run.searches)
        return _Needed.by(filter(None, map(self._planner.store.trial, own)) for own in keys)
