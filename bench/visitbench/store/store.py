"""The private store, `OUT/.store`: everything patient-level, keyed by content and free of paths."""

from __future__ import annotations

import fcntl
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from visitbench.core.errors import InputError
from visitbench.core.files import DRAFT, write_text
from visitbench.core.fingerprints import Stamp
from visitbench.store.records import Failure, Running, RunRecord, Trial
from visitbench.store.sealed import read_sealed, write_sealed

RECORD = "record.json"
WEIGHTS = "weights"
_ABANDONED_SECONDS = 3600
_STALE_SECONDS = 90
_RUNNING = TypeAdapter(list[Running])


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def out(self) -> Path:
        return self.root.parent

    @property
    def cohorts(self) -> Path:
        return self.root / "cohorts"

    @property
    def cache(self) -> Path:
        """What models share between trials. It can be deleted between runs."""
        return self.root / "cache"

    def split_file(self, digest: str) -> Path:
        return self.root / "splits" / f"{digest}.npz"

    def scratch(self) -> TemporaryDirectory[str]:
        """A folder that every node sees, for the length of a `with` block."""
        self.cache.mkdir(exist_ok=True)
        return TemporaryDirectory(prefix=DRAFT, dir=self.cache, ignore_cleanup_errors=True)

    def new_output(self, stem: str, suffix: str) -> Path:
        """An unused name for a patient-level file that the user gave no place for."""
        paths = (self.root / "patients" / f"{stem}-{number}{suffix}" for number in count(1))
        return next(path for path in paths if not path.exists())

    # Trials

    def folder(self, key: str) -> Path:
        return self.root.joinpath("trials", key[:2], key)

    def checkpoint(self, key: str) -> Path:
        return self.root / "checkpoints" / f"{key}.pt"

    def trial(self, key: str) -> Trial | None:
        """The finished trial; None if it has not run or is damaged."""
        if (text := read_sealed(self.folder(key) / RECORD)) is None:
            return None
        trial = Trial.model_validate_json(text)
        return trial if self._intact(trial, weights=False) else None

    def paused(self, key: str) -> Trial | None:
        """How far it had got when it last paused."""
        text = read_sealed(self._paused_file(key))
        return None if text is None else Trial.model_validate_json(text)

    def write_paused(self, trial: Trial) -> None:
        known = self.paused(trial.key)
        if known is None or len(known.curve) < len(trial.curve):
            write_sealed(self._paused_file(trial.key), trial.model_dump_json())

    def _paused_file(self, key: str) -> Path:
        return self.root / "paused" / f"{key}.json"

    def await_trial(self, key: str) -> None:
        """A network file system may say for a minute that another machine's new folder is missing."""
        deadline = time.monotonic() + _STALE_SECONDS
        while not self.folder(key).is_dir() and time.monotonic() < deadline:
            # Listing a folder makes the client ask the server again.
            if not any(self.root.glob(f"trials/*/{key}*")):
                time.sleep(0.5)

    def has_weights(self, trial: Trial) -> bool:
        return (self.folder(trial.key) / WEIGHTS).is_dir() and self._intact(trial, weights=True)

    def _intact(self, trial: Trial, *, weights: bool) -> bool:
        folder = self.folder(trial.key)
        return all(
            stamp.holds(folder / name) for name, stamp in trial.files.items() if ("/" in name) == weights
        )

    @staticmethod
    def seal_trial(draft: Path, trial: Trial) -> None:
        """Write the record, with a stamp of each file that is already in the folder."""
        paths = (path for path in draft.rglob("*") if path.is_file())
        files = {path.relative_to(draft).as_posix(): Stamp.of(path, portable=True) for path in paths}
        write_sealed(draft / RECORD, trial.model_copy(update={"files": files}).model_dump_json())

    def discard(self, key: str) -> None:
        shutil.rmtree(self.folder(key), ignore_errors=True)

    def drop_weights(self, key: str) -> None:
        shutil.rmtree(self.folder(key) / WEIGHTS, ignore_errors=True)

    def drop_files(self, trial: Trial) -> Trial:
        """Keep only the record, which is all that a search needs of a trial that never led it."""
        folder, bare = self.folder(trial.key), trial.model_copy(update={"files": {}})
        write_sealed(folder / RECORD, bare.model_dump_json())
        self.drop_weights(trial.key)
        for name in trial.files:
            (folder / name).unlink(missing_ok=True)
        return bare

    def crash_file(self, key: str) -> Path:
        """Where a worker leaves its last words."""
        return self.root / "failures" / f"{key}.crash"

    def failure_file(self, key: str) -> Path:
        return self.root / "failures" / f"{key}.txt"

    def failure(self, key: str) -> Failure | None:
        try:
            cause, _, traceback = self.failure_file(key).read_text(encoding="utf-8").partition("\n\n")
        except FileNotFoundError:
            return None
        # Format 1 put the error's text after its type.
        return Failure(cause=re.sub(r"^(\w+): .*", r"\1", cause), traceback=traceback)

    def write_failure(self, key: str, failure: Failure) -> None:
        """An attempt's first failure is its cause, so later ones are not kept."""
        if not self.failure_file(key).exists():
            write_text(self.failure_file(key), f"{failure.cause}\n\n{failure.traceback}")

    # Runs

    def run_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob(f"runs/*/{RECORD}"))

    def run_folder(self, name: str) -> Path:
        return self.root / "runs" / name

    def run(self, name: str) -> RunRecord | None:
        text = read_sealed(self.run_folder(name) / RECORD)
        return None if text is None else RunRecord.model_validate_json(text)

    def write_run(self, run: RunRecord) -> None:
        write_sealed(self.run_folder(run.name) / RECORD, run.model_dump_json())

    def running(self, name: str) -> list[Running]:
        return _RUNNING.validate_json(read_sealed(self.run_folder(name) / "running.json") or "[]")

    def write_running(self, name: str, running: list[Running]) -> None:
        write_sealed(self.run_folder(name) / "running.json", _RUNNING.dump_json(running).decode())

    def output_lock(self, name: str) -> FileLock:
        """Held from reading a run to writing its shareable files, so that no older state replaces a newer."""
        return FileLock(self.run_folder(name) / "output.lock")

    @contextmanager
    def claim(self, name: str, patience: float = 1.0) -> Iterator[None]:
        """Be the only run under this name. The system releases the claim if the process dies."""
        self.run_folder(name).mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.run_folder(name) / "lock").acquire(timeout=patience)
        except Timeout:
            raise InputError(
                f"Another `bench run` is writing {self.out / name}. Follow it with `bench status`, "
                "or give this one another --name."
            ) from None
        with held:
            yield

    def is_running(self, name: str) -> bool:
        """It writes nothing, so it works in a folder that may only be read."""
        try:
            with (self.run_folder(name) / "lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def remove_abandoned_drafts(self) -> None:
        """Free the space of writes that a kill cut short. Only call this while no other run is active."""
        for pattern in (f"*/{DRAFT}*", f"trials/*/{DRAFT}*"):
            for draft in self.root.glob(pattern):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
