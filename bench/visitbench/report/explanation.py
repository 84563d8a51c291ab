"""One patient's page: what a model predicted, and what it attended to."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from visitbench.core.explanation import TemporalPaths, WordWeights
from visitbench.core.files import new_file
from visitbench.report.pages import render_page
from visitbench.report.papers.highlights import SHARE, highlight
from visitbench.report.papers.paths import lay_out

_TOP_LABELS = 10


def write_explanation(
    path: Path,
    explanation: TemporalPaths | WordWeights,
    scores: dict[str, float],
    names: Mapping[str, str],
    caveats: Sequence[str],
) -> None:
    """`scores` are by label, and `names` gives the display names of labels and drugs."""
    top = sorted(scores.items(), key=lambda item: -item[1])[:_TOP_LABELS]
    shared = {"top": top, "labels": len(scores), "names": names, "caveats": caveats}
    if isinstance(explanation, TemporalPaths):
        page = render_page("paths.html", diagram=lay_out(explanation, names), **shared)
    else:
        page = render_page("words.html", notes=highlight(explanation), share=SHARE, **shared)
    with new_file(path, private=True) as draft:
        draft.write_text(page, encoding="utf-8")
