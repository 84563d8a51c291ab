"""The hospital-course section of a discharge summary."""

import pyarrow as pa
import pyarrow.compute as pc

from visitbench.core.settings import Protocol


def _heading(words: str) -> str:
    """A heading may wrap. It ends in a colon, or else has a line to itself and starts with a capital."""
    words = words.replace(" ", r"\s+")
    return rf"(?m)\b(?i:{words})[ \t]*:|^[ \t]*(?:{words.upper()}|{words})[ \t\r]*$".replace(r"\S", r"\s")


_START = _heading(
    "(?:(?:Brief|Concise|Summary Of|History Of) )*Hospital Course"
    "(?: By (?:Systems?|Issues?(?:/Systems?)?|Problems?))?"
)
_END = (
    _heading(
        "(?:Admission|Discharge) Medications?|Medications? (?:On|At|Upon) (?:Admission|Discharge)"
        "|Discharge (?:Condition|Diagnos[ei]s|Disposition|Status)|Condition (?:On|At|Upon) Discharge"
    )
    + r"|(?i:\bDictated\s+By\s*:)"
)
_MASKED = r"\[\*\*[^\]]*\*\*\]|_{3,}"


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
    section = _split(_split(summaries, _START, 1, required=True), _END, 0, required=False)
    return pc.replace_substring_regex(section, _MASKED, "")
