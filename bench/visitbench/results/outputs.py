"""The shareable files of a run: aggregates only."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from visitbench.core.files import write_text
from visitbench.results.groups import GroupRow, group_rows
from visitbench.results.runs import Results
from visitbench.results.scores import CohortScores, ScoreRow, SummaryRow, score_rows, summary_rows
from visitbench.store.records import SearchRecord, Trial

FORMULA = r"^\s*(?:[=+@]|-.*[^0-9.])"
"""The start of text that a spreadsheet would run. A negative number, as OMOP's IDs can be, is harmless."""
_TRIAL_COLUMNS = (
    "key",
    "cohort",
    "model",
    "split",
    "config",
    "valid_score",
    "epochs",
    "seconds",
    "finished_at",
)
_PRIVATE: Any = {"searches": True, "cohorts": {"__all__": {"summary": {"unmapped", "names"}}}}


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def write_outputs(results: Results, scored: Sequence[CohortScores]) -> None:
    """Write the CSV files and the manifest, and remove a report that they outdate."""
    trials = (_trial_row(search.record, trial) for search in results.searches for trial in search.tried)
    scores, path = csv_text([ScoreRow._fields, *score_rows(scored)]), results.folder / "scores.csv"
    if not path.is_file() or path.read_bytes() != scores.encode():
        replace_report(results.store.run_folder(results.run.name), results.folder, [])
    write_text(path, scores)
    write_text(results.folder / "summary.csv", csv_text([SummaryRow._fields, *summary_rows(scored)]))
    if any(cohort.settings.groups for cohort in scored):
        write_text(results.folder / "groups.csv", csv_text([GroupRow._fields, *group_rows(scored)]))
    else:
        (results.folder / "groups.csv").unlink(missing_ok=True)
    write_text(results.folder / "trials.csv", csv_text([_TRIAL_COLUMNS, *trials]))
    write_text(
        results.folder / "manifest.json", results.run.model_dump_json(indent=2, exclude=_PRIVATE) + "\n"
    )


def _trial_row(search: SearchRecord, trial: Trial) -> list[object]:
    what = [trial.key, search.cohort, search.model, search.split, json.dumps(trial.spec.config)]
    return [*what, trial.valid_score, len(trial.curve), round(trial.seconds, 6), trial.finished_at]


def _listed(path: Path) -> list[str]:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return []


def replace_report(private: Path, folder: Path, written: Iterable[Path]) -> None:
    """Note the files of a folder's new report, and delete the last one's others. Users' own files stay."""
    listing = private / "report-files.json"
    now = sorted(path.relative_to(folder).as_posix() for path in written)
    for name in set(_listed(listing)) - set(now):
        (folder / name).unlink(missing_ok=True)
    write_text(listing, json.dumps(now))
