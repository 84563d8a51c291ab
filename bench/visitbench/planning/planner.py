"""What is missing? Replays every search against the store, hands out trials and takes their outcomes."""

import errno
import os
import time
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Literal

from visitbench.planning.plan import Plan
from visitbench.planning.search import Search
from visitbench.planning.strategies import FAILED
from visitbench.store.progress import best_trial
from visitbench.store.records import Running, Trial
from visitbench.store.store import Store
from visitbench.trials.attempt import Job, Outcome

Kind = Literal["heavy", "light", "cpu"]
"""A trial takes a whole GPU, a share of one, or only a core."""

ATTEMPTS = 3
_MOST_PARTS = 128
_SAVE_SECONDS = 1.0


class Planner:
    """Creating one reads the store and writes nothing."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.run = plan.run
        self.searches = plan.searches
        self.store = store
        self.earlier = plan.earlier
        self.trials: dict[str, Trial] = {}
        self.given_up: set[str] = set()
        self.running: dict[str, float] = {}
        """When each trial that is out was handed out, in seconds since 1970."""
        self.spent: dict[str, float] = defaultdict(float)
        """How long each trial has been out before, in this run."""
        self.watchers: list[Callable[[], None]] = []
        """Called after each trial's outcome."""
        self._waiting: dict[str, list[Search]] = {}
        self._queues: dict[Kind, list[tuple[tuple[float, ...], Job]]] = {"heavy": [], "light": [], "cpu": []}
        self._order = {search: place for place, search in enumerate(self.searches)}
        self._out: dict[str, Job] = {}
        self._attempts: Counter[str] = Counter()
        self._tickets, self._saved_at = count(), time.monotonic()
        earlier = {search.identity: search for search in (plan.earlier.searches if plan.earlier else ())}
        for search in self.searches:
            before = earlier.get(search.record.identity)
            # A finished search need not be replayed, which for Optuna is the slow part of a rerun.
            if before and before.last_asked and not before.stopped and all(map(self._load, before.keys)):
                record = search.record
                record.keys = list(before.keys)
                record.last_asked = True
                record.expected = len(before.keys)
            self._advance(search)

    def waiting(self, kind: Kind | None = None) -> int:
        """How many trials of this kind, or of any, are yet to be handed out."""
        return sum(len(queue) for own, queue in self._queues.items() if kind in (None, own))

    def has_work(self) -> bool:
        return self.waiting() > 0

    def search_of(self, key: str) -> Search:
        """The first that waits for this trial."""
        return self._waiting[key][0]

    def take(self, kind: Kind | None = None, suits: Callable[[Job], bool] = lambda job: True) -> Job | None:
        """The first waiting trial that suits, of this kind or of any."""
        firsts = []
        queues = [self._queues[kind]] if kind else self._queues.values()
        for queue in queues:
            if first := next((entry for entry in queue if suits(entry[-1])), None):
                firsts.append((first, queue))
        if not firsts:
            return None
        first, queue = min(firsts, key=lambda found: found[0][0])
        queue.remove(first)
        job = first[-1]
        self.store.failure_file(job.spec.key).unlink(missing_ok=True)
        self._out[job.spec.key], self.running[job.spec.key] = job, time.time()
        return job

    def take_back(self, key: str) -> None:
        """The trial failed through no fault of its own, so it keeps its attempts."""
        self._queue(self._returned(key))

    def finish(self, key: str, outcome: Outcome) -> None:
        job = self._returned(key)
        if not self._is_done(job) and outcome == "done":
            self.store.await_trial(key)
        if not self._is_done(job):
            if outcome == "disk full":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if outcome == "out of memory" and job.parts < _MOST_PARTS:
                self._queue(replace(job, parts=job.parts * 2))
                return
            self._attempts[key] += 1
            if self._attempts[key] < ATTEMPTS and outcome != "timed out":
                self._queue(job)
                return
            self.given_up.add(key)
            if outcome not in ("died", "timed out"):
                self.store.checkpoint(key).unlink(missing_ok=True)
        for search in self._waiting.pop(key):
            self._advance(search)
        if key in self.given_up or time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self.save()
        for watcher in self.watchers:
            watcher()

    def save(self) -> None:
        self.store.write_run(self.run)
        self._saved_at = time.monotonic()

    def note_running(self) -> None:
        """For `bench status`."""
        records = ((self.search_of(key).record, since) for key, since in self.running.items())
        running = [
            Running(cohort=r.cohort, model=r.model, split=r.split, since=since) for r, since in records
        ]
        with suppress(OSError):
            self.store.write_running(self.run.name, running)

    def finished_of(self, search: Search) -> list[Trial]:
        """The trials that it may choose from so far."""
        keys = (key for key in search.record.keys if key not in search.record.stopped)
        return [self.trials[key] for key in keys if key in self.trials]

    def _returned(self, key: str) -> Job:
        self.spent[key] += time.time() - self.running.pop(key)
        return self._out.pop(key)

    def _is_done(self, job: Job) -> bool:
        self.trials.pop(job.spec.key, None)
        if trial := self._load(job.spec.key):
            return bool(trial.files)
        return self._paused(job.spec.key, job.pause_after) is not None

    def _load(self, key: str) -> Trial | None:
        if key not in self.trials and (trial := self.store.trial(key)):
            self.trials[key] = trial
        return self.trials.get(key)

    def _paused(self, key: str, epochs: int | None) -> Trial | None:
        trial = self.store.paused(key) if epochs else None
        return trial if trial and epochs and len(trial.curve) >= epochs else None

    def _score(self, key: str, epochs: int | None) -> float | None:
        if key in self._waiting and key not in self.trials:
            return None
        trial = self._load(key) or self._paused(key, epochs)
        if trial:
            return trial.score_by(epochs)
        return FAILED if key in self.given_up else None

    def _advance(self, search: Search) -> None:
        jobs = search.advance(self._score)
        best = best_trial(self.finished_of(search))
        if search.ended and best and not best.files and best.key not in self.given_up:
            # It lost another search, which dropped its files.
            jobs = [Job(best.spec.model_copy(update={"cohort": search.first.cohort}))]
        for job in jobs:
            self._want(job, search)
        search.record.failed = [key for key in search.record.keys if key in self.given_up]

    def _want(self, job: Job, search: Search) -> None:
        """A configuration that several searches meet is trained once."""
        if job.spec.key not in self._waiting:
            self._waiting[job.spec.key] = [search]
            self._queue(job)
        elif search not in self._waiting[job.spec.key]:
            self._waiting[job.spec.key].append(search)

    def _queue(self, job: Job) -> None:
        search = self.search_of(job.spec.key)
        # The first split goes first, which soon gives a whole table and every model's pace.
        place = search.record.split > 0, -search.cost, self._order[search], next(self._tickets)
        insort(self._queues[_kind_of(search)], (place, job))


def _kind_of(search: Search) -> Kind:
    if search.footprint.heavy:
        return "heavy"
    return "light" if search.footprint.gpu else "cpu"
