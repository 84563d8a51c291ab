"""Download the public files, check them and build the reference tables."""

import gzip
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from pooch import HTTPDownloader

from visitbench.core.errors import InputError
from visitbench.core.files import new_file
from visitbench.core.fingerprints import Stamp
from visitbench_cohorts.errors import plain_file_errors
from visitbench_cohorts.reference.location import cached_reference
from visitbench_cohorts.reference.recipes import build_tables
from visitbench_cohorts.reference.upstream import FILES, TERMS, Upstream

_TIMEOUT_SECONDS = 30
_ADVICE = "Without internet, give `bench reference fetch` a --mirror, or use --reference."


def _obtain(file: Upstream, mirror: str | None, place: Path) -> None:
    if mirror and urlsplit(mirror).scheme not in ("http", "https"):
        original = Path(mirror.removeprefix("file://")).expanduser() / file.name
        if not original.is_file():
            raise InputError(
                f"The mirror {mirror} has no {file.name}, so the reference tables cannot be built."
            )
        shutil.copyfile(original, place)
        return
    url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
    try:
        HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)(url, place, None)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise InputError(
            f"Could not download {file.name} from {urlsplit(url).hostname} ({cause}). {_ADVICE}"
        ) from None


@plain_file_errors()
def fetch(to: Path | None, mirror: str | None, say: Callable[[str], None]) -> Path:
    """Return the folder of the tables. Nothing is written there unless every file is sound."""
    folder, mirror = to or cached_reference(), mirror or os.environ.get("BENCH_MIRROR")
    say(TERMS)
    with TemporaryDirectory(prefix="visitbench-") as downloads:
        for file in FILES:
            say(f"Fetching {file.name}")
            _obtain(file, mirror, place := Path(downloads, file.name))
            if file.sha256 not in (None, Stamp.of(place).digest):
                raise InputError(
                    f"{file.name} has the wrong SHA-256 hash: it is damaged, or another version."
                )
        tables = build_tables(Path(downloads))
    for name, content in tables.items():
        with new_file(folder / f"{name}.csv.gz") as draft:
            draft.write_bytes(gzip.compress(content, 6, mtime=0))
    return folder
