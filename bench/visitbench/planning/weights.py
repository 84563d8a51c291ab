"""Only chosen trials keep their weights."""

from visitbench.planning.planner import Planner
from visitbench.store.progress import best_trial
from visitbench.store.records import RunRecord
from visitbench.store.store import RECORD


class WeightPruner:
    """Drops a trial's weights as soon as every search that asked for it has found a better one."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._dropped: set[str] = set()
        self._others: dict[str, tuple[int, set[str]]] = {}

    def prune(self) -> None:
        planner, keep = self._planner, set()
        for search in planner.searches:
            if best := best_trial(planner.trials[key] for key in search.record.keys if key in planner.trials):
                keep.add(best.key)
        if beaten := planner.trials.keys() - keep - self._dropped:
            for key in beaten - self._chosen_by_other_runs():
                planner.store.drop_weights(key)
                self._dropped.add(key)

    def _chosen_by_other_runs(self) -> set[str]:
        store = self._planner.store
        for name in set(store.run_names()) - {self._planner.run.name}:
            written = (store.run_folder(name) / RECORD).stat().st_mtime_ns
            if self._others.get(name, (0,))[0] != written and (run := store.run(name)):
                self._others[name] = written, self._best_keys(run)
        return {key for _, keys in self._others.values() for key in keys}

    def _best_keys(self, run: RunRecord) -> set[str]:
        found = (filter(None, map(self._planner.store.trial, search.keys)) for search in run.searches)
        return {best.key for trials in found if (best := best_trial(trials))}
