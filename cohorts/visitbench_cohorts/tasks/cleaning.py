"""What is done to a note's text under each protocol."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# NLTK's English stop-words, less those that are dropped anyway for having one letter or an apostrophe.
_STOP_WORDS = """
    about above after again against ain all am an and any are aren as at be because been before being below
    between both but by can couldn did didn do does doesn doing don down during each few for from further had
    hadn has hasn have haven having he her here hers herself him himself his how if in into is isn it its
    itself just ll ma me mightn more most mustn my myself needn no nor not now of off on once only or other
    our ours ourselves out over own re same shan she should shouldn so some such than that the their theirs
    them themselves then there these they this those through to too under until up ve very was wasn we were
    weren what when where which while who whom why will with won wouldn you your yours yourself yourselves
"""
_DROPPED = frozenset(_STOP_WORDS.split())


def _as_published(text: str) -> str:
    words = text.lower().split()
    return " ".join(word for word in words if len(word) > 1 and word.isalpha() and word not in _DROPPED)


def clean(texts: pd.Series, published: bool) -> pd.Series:
    """The authors' cleaning loses negations and words beside punctuation. Ours changes nothing visible."""
    if (beyond_ascii := ~texts.str.isascii()).any():
        texts = texts.mask(beyond_ascii, texts[beyond_ascii].str.normalize("NFC").str.replace("\xa0", " "))
    if published:
        return texts.map(_as_published).astype("str")
    if texts.str.contains("\r", regex=False).any():
        return texts.str.replace(r"\r+\n?", "\n", regex=True)
    return texts
