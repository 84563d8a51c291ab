"""Two ways to tell whether a file has changed."""

import hashlib
from pathlib import Path


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes with every write, even one that restores the size and date, and costs no reading."""
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns
