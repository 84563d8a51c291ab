"""Digests of values and of files. `code` has the digest of code."""

from __future__ import annotations

import json
from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, NamedTuple


def digest_of(value: object) -> str:
    """Of anything that JSON can hold."""
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def digest_of_buffers(buffers: Iterable[Any]) -> str:
    digest = sha256()
    for buffer in buffers:
        digest.update(memoryview(buffer).nbytes.to_bytes(8, "little"))
        digest.update(buffer)
    return digest.hexdigest()[:32]


class Stamp(NamedTuple):
    """A file's content, with the size and times that show whether it needs reading again."""

    digest: str
    size: int
    modified: int
    identity: tuple[int, int] | None
    """Its inode and the time of its last change, which no program can set back, but which no copy keeps."""

    @classmethod
    def of(cls, path: Path, *, portable: bool = False) -> Stamp:
        """A portable stamp is for the store's own files, which may be copied with their dates."""
        status = path.stat()
        with path.open("rb") as file:
            digest = file_digest(file, "sha256").hexdigest()
        return cls(
            digest,
            status.st_size,
            status.st_mtime_ns,
            None if portable else (status.st_ino, status.st_ctime_ns),
        )

    def untouched(self, path: Path) -> bool:
        """Whether the file surely has this content, by its size and times alone."""
        status = path.stat()
        same = (status.st_size, status.st_mtime_ns) == (self.size, self.modified)
        return same and self.identity in (None, (status.st_ino, status.st_ctime_ns))

    def holds(self, path: Path) -> bool:
        try:
            return self.untouched(path) or (
                path.stat().st_size == self.size and Stamp.of(path).digest == self.digest
            )
        except FileNotFoundError:
            return False
