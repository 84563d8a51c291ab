"""`file:PATH`: another program's scores, stored as finished trials that are keyed by the file's content."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visitbench.core.code import code_digest
from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.files import new_folder
from visitbench.core.fingerprints import Stamp
from visitbench.core.loading import resolve
from visitbench.core.names import Protocol
from visitbench.core.ragged import row_blocks
from visitbench.evaluation.choosing import barred, chosen_by
from visitbench.evaluation.thresholds import HALF
from visitbench.planning.catalog import FILE
from visitbench.store.cohorts import read_cohort, read_examples, read_split
from visitbench.store.predictions import write_predictions
from visitbench.store.records import CohortRecord, SearchRecord, Trial, TrialSpec
from visitbench.store.store import Store

if TYPE_CHECKING:
    import pandas as pd

_READ = "visitbench_cohorts.outside:read_scores"


class ScoreFile:
    """One file's scores for one cohort. The file is only read if the store lacks them."""

    def __init__(self, name: str, record: CohortRecord, protocol: Protocol, store: Store) -> None:
        self._name = name
        self._record = record
        self._protocol = protocol
        self._store = store
        self._path = Path(name.removeprefix(FILE)).expanduser()
        if not self._path.is_file():
            raise InputError(f"There is no file of scores at {self._path}.")

    def searches(self) -> list[SearchRecord]:
        """One for each split, already finished. None if the file names only other cohorts."""
        record, content, found = self._record, Stamp.of(self._path).digest, []
        for split, rows in enumerate(record.rows):
            spec = TrialSpec(
                cohort=record.summary.digest,
                inputs=(),
                data=record.summary.digest,
                rows=rows,
                seed=0,
                protocol=self._protocol,
                model=FILE,
                config={"cohort": record.name, "split": split},
                code=code_digest(f"{__name__}:ScoreFile", _READ),
                revision=content,
            )
            if self._store.trial(spec.key) is None:
                if self._rows.empty:
                    return []
                self._write(spec, split)
            place = {"cohort": record.name, "model": self._name, "split": split}
            found.append(
                SearchRecord(**place, identity=spec.key, expected=1, keys=[spec.key], last_asked=True)
            )
        return found

    @property
    def _cohort(self) -> Cohort:
        return read_cohort(self._store, self._record.summary.digest)

    @cached_property
    def _rows(self) -> "pd.DataFrame":
        """With `example` and `column`, which are −1 where the cohort has no such example or label."""
        import pandas as pd

        cohort = self._cohort
        rows = resolve(_READ)(self._path, cohort.schema.labels)
        if "cohort" in rows:
            rows = rows[rows.cohort.str.lower() == self._record.name.lower()]
        ids = [cohort.patient_ids.take(cohort.examples.patients), cohort.visit_ids]
        known = pd.MultiIndex.from_arrays([pd.Series(column, dtype="str") for column in ids])
        given = pd.MultiIndex.from_frame(rows[["patient_id", "visit_id"]])
        rows = rows.assign(example=known.get_indexer(given))
        if len(rows) and (rows.column < 0).all():
            example = cohort.schema.labels[0]
            raise InputError(f"{self._path.name} has no label of {self._record.name}, such as '{example}'.")
        return rows

    def _write(self, spec: TrialSpec, number: int) -> None:
        rows, split = self._rows, read_split(self._store, spec.rows)
        rows = rows[rows.split == number] if "split" in rows else rows
        if absent := np.setdiff1d(split.test, rows.example).size:
            raise InputError(
                f"{self._path.name} has no row for {absent:,} of the {len(split.test):,} test examples of "
                f"{self._record.name}, split {number}. `bench export --examples` lists them."
            )
        validated = np.isin(split.valid, rows.example).all()
        wanted = np.union1d(split.test, split.valid) if validated else split.test
        used = rows[rows.example.isin(wanted) & (rows.column >= 0)]
        ignored, used = len(rows) - len(used), used.drop_duplicates(["example", "column", "score"])
        if (twice := used.duplicated(["example", "column"])).any():
            raise InputError(
                f"{self._path.name}, row {twice.idxmax()}: an earlier row gives this visit and label another "
                "score. If scores differ by split or by cohort, add that column."
            )
        self._store.discard(spec.key)
        with new_folder(self._store.folder(spec.key)) as draft:
            labels, valid_score = len(self._cohort.schema.labels), 0.0
            write_predictions(draft, "test", (len(split.test), labels), self._blocks(used, split.test))
            if validated:
                scores = np.concatenate(list(self._blocks(used, split.valid)))
                write_predictions(draft, "valid", scores.shape, [scores])
                truth = self._cohort.examples.known_targets.take(split.valid).multi_hot(labels)
                valid_score = chosen_by(self._cohort.schema.objective)(truth, scores, self._protocol)
            trial = Trial(
                key=spec.key,
                spec=spec,
                valid_score=valid_score,
                curve=[],
                seconds=0,
                finished_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
                device="",
                threshold=None if validated else HALF,
                ignored_rows=ignored,
            )
            self._store.seal_trial(draft, trial)

    def _blocks(self, rows: "pd.DataFrame", wanted: np.ndarray) -> Iterator[np.ndarray]:
        """An absent label scores 0."""
        examples = read_examples(self._store, self._record.summary.digest, ())
        labels = len(examples.schema.labels)
        for block in (wanted[part] for part in row_blocks(len(wanted), labels)):
            found = rows[rows.example.isin(block)]
            scores = np.zeros((len(block), labels), np.float32)
            scores[block.searchsorted(found.example), found.column] = found.score
            yield barred(examples.take(block), scores, self._protocol)
