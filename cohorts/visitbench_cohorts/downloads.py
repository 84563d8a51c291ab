"""Public files, from their own addresses or from a mirror."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from pooch import HTTPDownloader

from visitbench.core.errors import InputError

_TIMEOUT_SECONDS = 30


def obtain(name: str, url: str, mirror: str | None, place: Path, advice: str) -> None:
    """Write the file to `place`. A mirror, or else $BENCH_MIRROR, holds it under `name`."""
    mirror = mirror or os.environ.get("BENCH_MIRROR")
    if mirror and urlsplit(mirror).scheme not in ("http", "https"):
        original = Path(mirror.removeprefix("file://")).expanduser() / name
        if not original.is_file():
            raise InputError(f"The mirror {mirror} has no {name}. {advice}")
        shutil.copyfile(original, place)
        return
    url = f"{mirror.rstrip('/')}/{name}" if mirror else url
    try:
        HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)(url, place, None)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise InputError(
            f"Could not download {name} from {urlsplit(url).hostname} ({cause}). {advice}"
        ) from None
