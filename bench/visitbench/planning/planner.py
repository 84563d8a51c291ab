"""What is missing? Replays every search against the store, hands out trials and takes their outcomes."""

import errno
import heapq
import os
from collections import Counter
from collections.abc import Callable
from itertools import count
from time import monotonic

from visitbench.planning.plan import Plan
from visitbench.planning.search import Search
from visitbench.planning.strategies import FAILED
from visitbench.store.records import Failure, Trial, TrialSpec
from visitbench.store.store import Store
from visitbench.trials.attempt import Job, Outcome

ATTEMPTS = 3
_MOST_PARTS = 128
_SAVE_SECONDS = 1.0
_DIED = Failure(cause="Its worker died: it was killed, crashed, ran out of memory or lost its machine")


class Planner:
    """Creating one reads the store and writes nothing."""

    def __init__(self, plan: Plan, store: Store) -> None:
        self.run, self.searches, self.store = plan.run, plan.searches, store
        self.trials: dict[str, Trial] = {}
        self.given_up: set[str] = set()
        self.running: dict[str, float] = {}
        """When each trial that is out was handed out."""
        self.watchers: list[Callable[[], None]] = []
        """Called after each trial's outcome."""
        self._waiting: dict[str, list[Search]] = {}
        self._queues: dict[bool, list[tuple[float, int, int, Job]]] = {False: [], True: []}
        self._order = {search: place for place, search in enumerate(self.searches)}
        self._out: dict[str, Job] = {}
        self._attempts: Counter[str] = Counter()
        self._tickets, self._saved_at = count(), monotonic()

        self.earlier = plan.earlier
        ended = {
            s.identity: s
            for s in (plan.earlier.searches if plan.earlier else ())
            if s.last_asked and not s.failed
        }
        for search in self.searches:
            before = ended.get(search.record.identity)
            if before and all(self._score(key) is not None for key in before.keys):
                # A finished search need not be replayed, which for Optuna is the slow part of a rerun.
                search.record.keys, search.record.last_asked = list(before.keys), True
                search.record.expected = len(before.keys)
            self._advance(search)

    def has_work(self, heavy: bool | None = None) -> bool:
        """Whether trials of this weight are waiting to be handed out."""
        return any(queue for kind, queue in self._queues.items() if heavy in (None, kind))

    def take(self, heavy: bool | None = None) -> Job | None:
        """The longest waiting trial, of this weight or of any."""
        queues = [queue for kind, queue in self._queues.items() if queue and heavy in (None, kind)]
        if not queues:
            return None
        job = heapq.heappop(min(queues, key=lambda queue: queue[0][:3]))[-1]
        self.store.failure_file(job.spec.key).unlink(missing_ok=True)
        self._out[job.spec.key], self.running[job.spec.key] = job, monotonic()
        return job

    def finish(self, key: str, outcome: Outcome) -> None:
        job = self._out.pop(key)
        del self.running[key]
        if outcome == "done":
            self.store.await_trial(key)
        if self._load(key) is None:
            if outcome == "disk full":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if outcome == "out of memory" and job.parts < _MOST_PARTS:
                self._queue(Job(job.spec, job.parts * 2))
                return
            self._attempts[key] += 1
            if self._attempts[key] < ATTEMPTS:
                self._queue(job)
                return
            self.given_up.add(key)
            self.store.write_failure(key, _DIED)
            if outcome != "died":
                self.store.checkpoint(key).unlink(missing_ok=True)
        for search in self._waiting.pop(key):
            self._advance(search)
        if key in self.given_up or monotonic() - self._saved_at > _SAVE_SECONDS:
            self.save()
        for watcher in self.watchers:
            watcher()

    def save(self) -> None:
        self.store.write_run(self.run)
        self._saved_at = monotonic()

    def _load(self, key: str) -> Trial | None:
        if key not in self.trials and (trial := self.store.trial(key)):
            self.trials[key] = trial
        return self.trials.get(key)

    def _score(self, key: str) -> float | None:
        if key in self.given_up:
            return FAILED
        trial = None if key in self._waiting and key not in self.trials else self._load(key)
        return trial.valid_score if trial else None

    def _advance(self, search: Search) -> None:
        for spec in search.advance(self._score):
            self._want(spec, search)
        search.record.failed = [key for key in search.record.keys if key in self.given_up]

    def _want(self, spec: TrialSpec, search: Search) -> None:
        """A configuration that several searches meet is trained once."""
        if spec.key not in self._waiting:
            self._waiting[spec.key] = [search]
            self._queue(Job(spec))
        elif search not in self._waiting[spec.key]:
            self._waiting[spec.key].append(search)

    def _queue(self, job: Job) -> None:
        search = self._waiting[job.spec.key][0]
        heapq.heappush(
            self._queues[search.footprint.heavy],
            (-search.cost, self._order[search], next(self._tickets), job),
        )
