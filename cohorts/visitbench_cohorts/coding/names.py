"""The ingredients that a drug's name lists."""

import re
from collections.abc import Container

_BETWEEN_INGREDIENTS = re.compile(r"[-/+;&]|\b(?:and|with)\b")
_ABSENT = re.compile(r"\b(?:non-|without )\w+|\w+[- ]free\b")


def _plain(name: str) -> str:
    return re.sub(r"\([^)]*\)", " ", name).lower()


def leading_ingredient(name: str, known: Container[str]) -> list[str]:
    """The longest run of leading words that is known, if any, without text in parentheses."""
    words = _plain(name).split()
    runs = (" ".join(words[:count]) for count in range(len(words), 0, -1))
    return [run for run in runs if run in known][:1]


def ingredients(name: str, known: Container[str]) -> list[str]:
    """The leading ingredient of the whole name, and of each part of one such as `amlodipine / valsartan`."""
    parts = _BETWEEN_INGREDIENTS.split(_ABSENT.sub(" ", _plain(name)))
    return list(dict.fromkeys(found for part in (name, *parts) for found in leading_ingredient(part, known)))
