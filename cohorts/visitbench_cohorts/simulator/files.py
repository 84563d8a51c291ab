"""Writing the simulated files, and never over anybody else's."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from gzip import GzipFile
from pathlib import Path

from pyarrow import csv

from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.formats import files_under, table_name
from visitbench_cohorts.reference.location import COLUMNS, reference_files
from visitbench_cohorts.simulator.formulary import drug_tables
from visitbench_cohorts.simulator.hospital import HEADERS, batches
from visitbench_cohorts.simulator.illness import diagnosis_tables

# A gzip file holds a name after its first ten bytes. Ours is how the simulator knows its own files.
_SIGNATURE, _SIGNED_AT = b"simulated-by-visitbench.csv", 10


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_SIGNED_AT + len(_SIGNATURE))[_SIGNED_AT:] == _SIGNATURE


def _check_free(folder: Path) -> None:
    """A real table under another ending or in hosp/ would not be replaced, but would be mixed with ours."""
    names = {name.lower() for name in HEADERS}
    tables = [path for path in files_under(folder, 1) if table_name(path) in names] if folder.exists() else []
    for path in [*tables, *reference_files(folder / "reference").values()]:
        if not _is_ours(path):
            raise InputError(
                f"{path} was not written by the simulator, and is left alone. Choose another folder."
            )


@contextmanager
def _signed(path: Path) -> Iterator[GzipFile]:
    with (
        new_file(path) as draft,
        draft.open("wb") as raw,
        GzipFile(_SIGNATURE, "wb", 1, raw, mtime=0) as file,
    ):
        yield file


@plain_file_errors()
def simulate(folder: Path, patients: int, seed: int) -> None:
    if patients < 1 or seed < 0:
        raise InputError("The simulator needs at least one patient, and a seed that is not negative.")
    _check_free(folder)
    for name, frame in (drug_tables() | diagnosis_tables()).items():
        with _signed(folder / "reference" / f"{name}.csv.gz") as file:
            file.write(frame.to_csv(columns=COLUMNS[name], index=False, lineterminator="\n").encode())
    with ExitStack() as stack:
        files = {name: stack.enter_context(_signed(folder / f"{name}.csv.gz")) for name in HEADERS}
        for name, table in batches(patients, seed):
            csv.write_csv(
                table, files[name], csv.WriteOptions(include_header=not files[name].tell(), batch_size=16_384)
            )
