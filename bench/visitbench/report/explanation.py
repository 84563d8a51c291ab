"""One patient's page: what a model predicted, what was true, and what it attended to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from visitbench.core.explanation import Contributions, Explanation, TemporalPaths
from visitbench.core.files import new_file
from visitbench.report.pages import render_page
from visitbench.report.papers.highlights import SHARE, highlight
from visitbench.report.papers.paths import lay_out

_TOP_LABELS = 10


@dataclass(frozen=True)
class Case:
    who: str
    """A sentence that names the patient, the visit and the model."""
    scores: Mapping[str, float]
    """By label."""
    truth: Sequence[str] | None
    """None where it is not known."""


def write_explanation(
    path: Path, explanation: Explanation, case: Case, names: Mapping[str, str], caveats: Sequence[str]
) -> None:
    """`names` gives the display names of labels and codes."""
    ranked = enumerate(sorted(case.scores.items(), key=lambda item: -item[1]), 1)
    shown = [
        (rank, label, score)
        for rank, (label, score) in ranked
        if rank <= _TOP_LABELS or label in (case.truth or ())
    ]
    shared = {"case": case, "shown": shown, "top": _TOP_LABELS, "names": names, "caveats": caveats}
    if isinstance(explanation, TemporalPaths):
        page = render_page("paths.html", diagram=lay_out(explanation, names), **shared)
    elif isinstance(explanation, Contributions):
        largest = max((abs(value) for visit in explanation.visits for value in visit.values()), default=0)
        page = render_page("contributions.html", found=explanation, largest=largest or 1, **shared)
    else:
        page = render_page("words.html", notes=highlight(explanation), share=SHARE, **shared)
    with new_file(path, private=True) as draft:
        draft.write_text(page, encoding="utf-8")
