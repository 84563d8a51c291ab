"""Stored files that can tell when they are damaged."""

import zlib
from pathlib import Path

from visitbench.core.files import write_text


def write_sealed(path: Path, text: str) -> None:
    """Write JSON inside a JSON object that leads with its checksum."""
    write_text(path, _seal(text))


def read_sealed(path: Path) -> str | None:
    """The JSON that was written; None if the file is missing or damaged."""
    try:
        sealed = path.read_text(encoding="utf-8")
    except (FileNotFoundError, UnicodeDecodeError):
        return None
    text = sealed[len(_seal("")) - 1 : -1]
    return text if _seal(text) == sealed else None


def _seal(text: str) -> str:
    return f'{{"crc":"{zlib.crc32(text.encode()):08x}","content":{text}}}'
