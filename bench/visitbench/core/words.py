"""Users' words, made fit for sentences and file names."""

import re
from collections.abc import Iterable
from hashlib import sha256

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def one_line(text: str) -> str:
    """Line breaks and terminal escapes become spaces."""
    return _CONTROL.sub(" ", text)


def slug(name: str) -> str:
    """Lower-case letters, digits and dashes. A digest keeps names that had to change apart."""
    plain = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].rstrip("-")
    return name if name and plain == name else f"{plain}-{sha256(name.encode()).hexdigest()[:6]}".lstrip("-")


def listed(items: Iterable[str]) -> str:
    """`a, b and c`"""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return f"{noun.removesuffix('is')}es" if noun.endswith("sis") else f"{noun}s"


def sentence(text: str) -> str:
    return text.rstrip(". ") + "."


def unique(items: Iterable[str]) -> list[str]:
    """In order, without repeats or blanks."""
    return [item for item in dict.fromkeys(items) if item]


def code_point(character: str) -> str:
    """Stands in for a character that a font lacks."""
    return f"[U+{ord(character):04X}]"


def split_list(text: str) -> list[str]:
    """Split at commas outside brackets."""
    return [item.strip() for item in re.split(r",(?![^\[]*\])", text) if item.strip()]
