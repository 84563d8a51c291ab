"""Download the public files, check them and build the reference tables."""

import gzip
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench.core.fingerprints import Stamp
from visitbench_cohorts.downloads import obtain
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.reference.location import cached_reference
from visitbench_cohorts.reference.recipes import build_interactions, build_tables
from visitbench_cohorts.reference.upstream import COMPOUNDS, FILES, TERMS, TWOSIDES, Upstream

Say = Callable[[str], None]
_ADVICE = "Without internet, give `bench reference fetch` a --mirror, or use --reference."


def _download(files: Iterable[Upstream], mirror: str | None, folder: Path, say: Say) -> None:
    for file in files:
        say(f"Fetching {file.name}")
        obtain(file.name, file.url, mirror, folder / file.name, _ADVICE)
        if file.sha256 not in (None, Stamp.of(folder / file.name).digest):
            raise InputError(f"{file.name} has the wrong SHA-256 hash: it is damaged, or another version.")


def _write(folder: Path, name: str, content: bytes) -> None:
    with new_file(folder / f"{name}.csv.gz") as draft:
        draft.write_bytes(gzip.compress(content, 6, mtime=0))


@cache
def fetch_interactions(folder: Path, mirror: str | None, say: Say) -> None:
    """Their one source is often down, and most models need none. A process tries once."""
    with TemporaryDirectory(prefix="visitbench-") as downloads:
        try:
            _download([TWOSIDES, COMPOUNDS], mirror, Path(downloads), say)
            _write(folder, "ddi", build_interactions(Path(downloads)))
        except InputError as error:
            say(
                f"{str(error).removesuffix(_ADVICE).strip()} Going on without drug interactions, so DDI "
                "rates and the models that need them are left out. They will be fetched next time."
            )


@plain_file_errors()
def fetch(to: Path | None, mirror: str | None, say: Say) -> Path:
    """Return the folder of the tables. Nothing is written there unless the files that all need are sound."""
    folder = to or cached_reference()
    say(TERMS)
    with TemporaryDirectory(prefix="visitbench-") as downloads:
        _download([file for file in FILES if file not in (TWOSIDES, COMPOUNDS)], mirror, Path(downloads), say)
        tables = build_tables(Path(downloads))
    for name, content in tables.items():
        _write(folder, name, content)
    fetch_interactions(folder, mirror, say)
    return folder


def warn(line: str) -> None:
    print(line, file=sys.stderr)
