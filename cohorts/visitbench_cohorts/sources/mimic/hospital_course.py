"""The hospital-course section of a discharge summary."""

import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.names import Protocol

_MASKED = r"\[\*\*[^\]]*\*\*\]|_{3,}"
_LINE = r"(?m)^[ \t]*"
_COLON, _ALONE = r"[ \t]*:", r"[ \t\r]*$"


def _words(words: str) -> str:
    """A heading may wrap. `_` stands for a masked word."""
    return "(?:" + words.replace(" ", r"\s+").replace("_", f"(?:{_MASKED})") + ")"


def _capitalised(words: str) -> str:
    return _words(f"{words}|{words.upper()}")


def _heading(words: str) -> str:
    """It starts a line. It ends in a colon, or else has the line to itself and is capitalised."""
    return f"{_LINE}(?:(?i:{_words(words)}){_COLON}|{_capitalised(words)}{_ALONE})"


_COURSE = (
    "(?:(?:Brief|Concise|Summary Of|History Of) )*Hospital Course"
    "(?: By (?:Systems?|Issues?(?:/Systems?)?|Problems?))?"
)
_BRIEF = f"(?:Brief|Concise|Summary Of) {_COURSE}"
_NEXT = (
    "(?:Admission|Discharge) Medications?|Medications? (?:[Oo]n|[Aa]t|[Uu]pon) (?:Admission|Discharge)"
    "|(?:Final )?Discharge (?:Condition|Diagnos[ei]s|Disposition|Status)|Final Diagnos[ei]s"
    "|(?:Condition|Diagnos[ei]s) (?:[Oo]n|[Aa]t|[Uu]pon) Discharge"
)
_NEXT_MASKED = (
    "_ (?:[Oo]n (?:Admission|Discharge)|Medications|Condition|Diagnos[ei]s|Disposition)"
    "|Discharge _|Medications (?:[Oo]n _|_ Admission|_)"
)
# With text after it on its line, "Disposition:" is an item of the course's problem list.
_NEXT_BARE = "Condition|Diagnoses|Disposition"
_END = "|".join(
    [
        _heading(_NEXT),
        _LINE + _capitalised(_NEXT_MASKED) + _COLON,
        _LINE + _words(_NEXT_BARE.upper()) + f"(?:{_COLON}|{_ALONE})",
        _LINE + _words(_NEXT_BARE) + _COLON + _ALONE,
        r"(?i:\bDictated\s+By\s*:)",
    ]
)
# A note whose course starts in mid-line may have lost its line breaks, so there the end may too.
_END_ANYWHERE = rf"{_END}|(?:\b{_capitalised(_NEXT)}|{_capitalised(_NEXT_MASKED)}){_COLON}"
_BOUNDS = (
    (_heading(_BRIEF), _END),
    (_heading(_COURSE), _END),
    *((rf"\b(?i:{_words(words)}){_COLON}", _END_ANYWHERE) for words in (_BRIEF, _COURSE)),
)
"""Starts with their ends, the most trusted first."""


def _split(texts: pa.Array, pattern: str, part: int, *, required: bool) -> pa.Array:
    parts = pc.split_pattern_regex(texts, pattern, max_splits=1)
    if required:
        parts = pc.if_else(pc.equal(pc.list_value_length(parts), 2), parts, None)
    return pc.list_element(parts, part)


def hospital_course(summaries: pa.Array, protocol: Protocol) -> pa.Array:
    """Null where there is none. The DSLAM authors' recipe knows one heading for each end, and needs both."""
    if protocol == "published":
        rest = _split(summaries, "(?i)brief hospital course:?", 1, required=True)
        return _split(rest, "(?i)medications on admission", 0, required=True)
    sections = pa.nulls(len(summaries), summaries.type)
    for start, end in _BOUNDS:
        found = _split(_split(summaries, start, 1, required=True), end, 0, required=False)
        sections = pc.coalesce(sections, found)
        summaries = pc.if_else(found.is_null(), summaries, None)
    return pc.replace_substring_regex(sections, _MASKED, "")
