"""Notes that several patients share, which would let a model recognise a test note."""

from functools import lru_cache

import numpy as np

from visitbench.core.cohort import Cohort
from visitbench.core.names import NOTES
from visitbench.core.split import Split


@lru_cache(maxsize=1)
def _own_notes(cohort: Cohort) -> np.ndarray:
    """A number for the text of each example's own note, the same for equal texts; 0 for none."""
    notes = cohort.examples.notes.take(cohort.examples.history.last)
    return np.fromiter(map(hash, notes), np.int64, len(notes))


def _labels_notes(cohort: Cohort) -> bool:
    return cohort.schema.skips_empty and NOTES in (cohort.schema.reads_own or ())


def stand_ins(cohort: Cohort) -> list[str]:
    """Each patient's ID, or the lowest ID of the patients whose notes are all identical to theirs."""
    ids = cohort.patient_ids.to_pylist()
    if not _labels_notes(cohort):
        return ids
    notes = [frozenset(own) for own in np.split(_own_notes(cohort), cohort.first_examples[1:])]
    lowest: dict[frozenset[int], str] = {}
    for own, id_ in zip(notes, ids, strict=True):
        lowest[own] = min(id_, lowest.get(own, id_))
    return [lowest[own] for own in notes]


def copy_caveats(cohort: Cohort, splits: list[Split]) -> tuple[str, ...]:
    if not _labels_notes(cohort):
        return ()
    notes = _own_notes(cohort)
    copied = sum(np.isin(notes[split.test], notes[split.train]).sum() for split in splits)
    tested, over = sum(len(split.test) for split in splits), " over all splits" if len(splits) > 1 else ""
    caveat = f"{copied:,} of the {tested:,} test notes{over} are also in training, word for word."
    return (caveat,) if copied else ()
