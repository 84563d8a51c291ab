"""Notes that an export left in a markup or an encoding."""

import pandas as pd

from visitbench_cohorts.tables.table import SourceTable, tidy

_HTML = r"(?i)<br\s*/?>|</(?:html|body|div|p|span|table|td|li|font|style|h\d|b|i|u|strong|em)\s*>"
_BASE64 = r"(?:data:[^,]*,)?[A-Za-z0-9+/\r\n]{24,}={0,2}"


def visible_text(table: SourceTable, texts: pd.Series) -> pd.Series:
    """HTML is read as a browser would show it."""
    if table.trusts("text"):
        return texts
    table.doubt(texts.str.startswith("{\\rtf"), "this note is RTF. Convert the notes to plain text.")
    encoded = texts.str.fullmatch(_BASE64)
    if encoded.any():
        encoded &= texts.str.contains("[a-z][A-Z]") & texts.str.contains(r"\d")
    table.doubt(encoded, "this note is in base64. Decode the notes to plain text.")
    if not (marked := texts.str.contains(_HTML)).any():
        return texts
    from html_text import extract_text

    return tidy(texts.mask(marked, texts[marked].map(extract_text)))
