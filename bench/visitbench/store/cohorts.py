"""Stored cohorts and splits. A process keeps the latest few open."""

import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache

from visitbench.core.cohort import Cohort
from visitbench.core.errors import InputError
from visitbench.core.examples import Examples
from visitbench.core.split import Split
from visitbench.store.store import Store

_DAMAGE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)


@lru_cache(maxsize=8)
def read_cohort(store: Store, digest: str) -> Cohort:
    try:
        return Cohort.load(store.cohorts / digest)
    except _DAMAGE:
        raise InputError("A stored cohort is missing or damaged. Repeat `bench run` to rebuild it.") from None


@lru_cache(maxsize=4)
def read_examples(store: Store, digest: str, inputs: tuple[str, ...]) -> Examples:
    """A cohort's examples as a model with these inputs sees them."""
    return read_cohort(store, digest).examples.reading(inputs)


@lru_cache(maxsize=64)
def read_split(store: Store, digest: str) -> Split:
    try:
        return Split.load(store.split_file(digest))
    except _DAMAGE:
        raise InputError("A stored split is missing or damaged. Repeat `bench run` to rebuild it.") from None


def write_split(store: Store, split: Split) -> str:
    """Returns its digest."""
    with suppress(*_DAMAGE):
        if Split.load(store.split_file(split.digest)).digest == split.digest:
            return split.digest
    split.save(store.split_file(split.digest))
    return split.digest
