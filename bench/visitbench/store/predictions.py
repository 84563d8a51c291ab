"""A trial's scores on disk, written and read in blocks of rows so that memory stays bounded."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from visitbench.core.errors import InputError
from visitbench.core.ragged import row_blocks
from visitbench.store.records import Trial
from visitbench.store.store import Store

Side = Literal["valid", "test"]
FILES = {"valid": "validation.npz", "test": "predictions.npz"}
_ARRAYS, _MEMBER = "arrays.npz", "scores.npy"


def write_predictions(folder: Path, side: Side, shape: tuple[int, int], blocks: Iterable[np.ndarray]) -> None:
    """NumPy reads the file as an archive with one array, `scores`."""
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with (
        zipfile.ZipFile(folder / FILES[side], "w") as archive,
        archive.open(_MEMBER, "w", force_zip64=True) as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, "<f4").data.cast("B"))


def read_predictions(store: Store, trial: Trial, side: Side) -> Iterator[np.ndarray]:
    """In the same blocks as `Examples.blocks`."""
    try:
        with zipfile.ZipFile(store.folder(trial.key) / FILES[side]) as archive, archive.open(_MEMBER) as file:
            np.lib.format.read_magic(file)
            (examples, labels), by_column, _ = np.lib.format.read_array_header_1_0(file)
            if by_column:  # Format 1 kept whatever layout a model returned.
                whole = np.frombuffer(file.read(), "<f4").reshape(labels, examples).T
            for rows in row_blocks(examples, labels):
                if by_column:
                    yield np.ascontiguousarray(whole[rows])
                else:
                    yield np.frombuffer(file.read(4 * labels * (rows.stop - rows.start)), "<f4").reshape(
                        -1, labels
                    )
    except (zipfile.BadZipFile, ValueError, EOFError):
        store.discard(trial.key)
        raise InputError("A stored trial was damaged. Repeat `bench run` to train it again.") from None


def prediction_bytes(trial: Trial) -> int:
    return sum(trial.files[name].size for name in FILES.values() if name in trial.files)


def write_arrays(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    if arrays:
        np.savez(folder / _ARRAYS, allow_pickle=False, **arrays)


def read_arrays(store: Store, trial: Trial) -> dict[str, np.ndarray]:
    """What the model offered for figures."""
    if _ARRAYS not in trial.files:
        return {}
    with np.load(store.folder(trial.key) / _ARRAYS) as archive:
        return dict(archive)
