"""Download the public files, check them and build the reference tables."""

import gzip
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench.core.fingerprints import Stamp
from visitbench_cohorts.downloads import obtain
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.reference.location import cached_reference
from visitbench_cohorts.reference.recipes import build_tables
from visitbench_cohorts.reference.upstream import FILES, TERMS

_ADVICE = "Without internet, give `bench reference fetch` a --mirror, or use --reference."


@plain_file_errors()
def fetch(to: Path | None, mirror: str | None, say: Callable[[str], None]) -> Path:
    """Return the folder of the tables. Nothing is written there unless every file is sound."""
    folder = to or cached_reference()
    say(TERMS)
    with TemporaryDirectory(prefix="visitbench-") as downloads:
        for file in FILES:
            say(f"Fetching {file.name}")
            obtain(file.name, file.url, mirror, place := Path(downloads, file.name), _ADVICE)
            if file.sha256 not in (None, Stamp.of(place).digest):
                raise InputError(
                    f"{file.name} has the wrong SHA-256 hash: it is damaged, or another version."
                )
        tables = build_tables(Path(downloads))
    for name, content in tables.items():
        with new_file(folder / f"{name}.csv.gz") as draft:
            draft.write_bytes(gzip.compress(content, 6, mtime=0))
    return folder
