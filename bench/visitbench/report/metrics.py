"""How metrics are named and grouped in tables and figures."""

from collections.abc import Mapping

from visitbench.core.settings import Task

RANKING = ("hit@1", "hit@3", "ndcg@3", "hit@5", "ndcg@5")
CLASSIFICATION = ("prauc", "f1", "jaccard", "ddi")
MICRO = ("micro_precision", "micro_recall", "micro_f1", "micro_auc")
MACRO = ("macro_precision", "macro_recall", "macro_f1", "macro_f1_harmonic", "macro_auc")

HEADLINE: Mapping[Task, tuple[str, str, str]] = {
    "prescriptions": ("prauc", "jaccard", "hit@1"),
    "notes": ("macro_auc", "micro_auc", "macro_f1"),
}
"""The first of each is the one that chooses epochs and trials."""

_WORDS = {
    "prauc": "PRAUC",
    "auc": "AUC",
    "ddi": "DDI",
    "ndcg": "NDCG",
    "f1_harmonic": "F1 (harm.)",
    "set_size": "Drugs",
}
_SIGNS = {"ddi": -1, "set_size": 0}


def short_title(metric: str) -> str:
    """Without the words that a column group or a caption gives: `micro_f1` is `F1`."""
    for prefix in ("micro_", "macro_"):
        metric = metric.removeprefix(prefix)
    word, at, rank = metric.removesuffix("_all").partition("@")
    return _WORDS.get(word, word.capitalize()) + at + rank


def averaging(metric: str) -> str:
    """`Micro`, `Macro` or nothing."""
    return metric[:5].capitalize() if metric in MICRO + MACRO else ""


def title(metric: str) -> str:
    return f"{averaging(metric)} {short_title(metric)}".strip()


def sign(metric: str) -> int:
    """1 where higher is better, -1 where lower is, 0 where neither is."""
    return _SIGNS.get(metric, 1)
