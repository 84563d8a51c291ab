"""What runs in a Ray worker."""

import ctypes
import faulthandler
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from visitbench.cluster.cards import card_problem
from visitbench.cluster.environment import keep_joblib_in_process, restore_home
from visitbench.core.context import Paused
from visitbench.results.session import train_and_score
from visitbench.store.records import Failure
from visitbench.store.store import Store
from visitbench.trials.attempt import Job, Outcome, attempt
from visitbench.trials.trial import fit_model, trial_context

_SET_PARENT_DEATH_SIGNAL = 1
_EXITED = "It ended its own process"


@dataclass(frozen=True)
class Order:
    """A trial as it travels: settings and paths, never patient data."""

    job: Job
    store: Store
    cuda: bool
    resampled: bool | None
    rank: int = 0
    workers: int = 1
    meeting: Path | None = None
    """Several workers meet in this file, since torch's own meeting place is a port outside Ray's token."""


class Worker:
    """One process. It is reused until a trial fails in it."""

    def __init__(self, folder: Path, card: str | None) -> None:
        if sys.platform == "linux":
            # Otherwise a killed run's workers live, and write, for another minute.
            ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        enter_users_folders(folder)
        keep_joblib_in_process()
        self._card = card

    def ready(self) -> None:
        """Ray sets this variable afresh for a new actor, so it is set here, before any trial."""
        os.environ["CUDA_VISIBLE_DEVICES"] = self._card or ""

    def try_card(self) -> str:
        self.ready()
        return card_problem()

    def work(self, order: Order) -> Outcome:
        self.ready()
        return attempt(lambda: _train(order), order.job.spec.key, order.store)


def _train(order: Order) -> None:
    spec, store = order.job.spec, order.store
    context = trial_context(order.job, store, "cuda" if order.cuda else "cpu")
    with _last_words(store.crash_file(spec.key)), _together(order):
        if order.rank:
            fit_model(spec, store, context)
        elif order.workers > 1 or not ((done := store.trial(spec.key)) and done.files):
            train_and_score(spec, store, context, order.resampled)
    if order.cuda and (torch := sys.modules.get("torch")):
        gc.collect()
        torch.cuda.empty_cache()  # The card may be shared.


@contextmanager
def _together(order: Order) -> Iterator[None]:
    """The training loop itself adds up the gradients."""
    if order.meeting is None:
        yield
        return
    from torch import distributed

    backend = "nccl" if order.cuda else "gloo"
    distributed.init_process_group(backend, order.meeting.as_uri(), rank=order.rank, world_size=order.workers)
    try:
        yield
    except Paused:
        distributed.destroy_process_group()
        raise
    distributed.destroy_process_group()


@contextmanager
def _last_words(path: Path) -> Iterator[None]:
    """Only a process's parent learns how it ended, and that is Ray. So a crash or an exit is noted here."""
    leave = os._exit

    def noted_exit(status: int) -> NoReturn:
        print(f"{_EXITED}, with status {status}", file=file, flush=True)
        faulthandler.dump_traceback(file, all_threads=False)
        leave(status)

    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        faulthandler.enable(file, all_threads=False)
        os._exit = noted_exit
        try:
            yield
        finally:
            os._exit = leave
            faulthandler.disable()
            path.unlink(missing_ok=True)


def cause_of_death(store: Store, key: str) -> Failure:
    words = ""
    with suppress(FileNotFoundError):
        words = store.crash_file(key).read_text(errors="replace")
        store.crash_file(key).unlink()
    first = words.partition("\n")[0]
    if first.startswith(_EXITED):
        return Failure(cause=first, traceback=words)
    if first:
        return Failure(cause=f"It crashed ({first.rpartition(': ')[2].lower()})", traceback=words)
    return Failure(cause="Its worker was killed from outside, most often for want of memory")


def enter_users_folders(working: Path) -> None:
    """Their HOME for caches, and their working directory for models, where this machine has it."""
    restore_home()
    with suppress(OSError):
        os.chdir(working)
