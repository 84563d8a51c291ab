"""Our MIMIC-III scores beside those that the ARCI paper prints.

`arci_paper.csv` holds the MIMIC-III columns of Tables 2, 4 and 5 of Hadizadeh Moghaddam et al. (CIKM 2024).
"""

import csv
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

from visitbench.core.settings import classes_by_route
from visitbench.core.words import listed, unique
from visitbench.report.grid import METHOD, legend, measure, model_row
from visitbench.report.study import Study
from visitbench.report.table import Cell, Column, Table

_PAPERS_SETTINGS = {"max_history": 4, "min_visits": 2, "targets": "all"}
_TITLES = {"ddi": "DDI"}
_CLEAN = (
    "The paper chose thresholds on the test patients; its code also chooses epochs there and orders visits "
    "by admission ID. The clean protocol does none of this, so the two columns measure different things."
)


def beside_paper(study: Study) -> Iterator[Table]:
    summary = study.cohort.summary
    if summary.task != "prescriptions" or summary.simulated or summary.source != "MIMIC-III":
        return
    wanted = (
        {5: "classification"} if study.cohort.settings["repeats"] else {4: "classification", 2: "ranking"}
    )
    yield from filter(None, (_table(study, number, kind) for number, kind in wanted.items()))


def _printed(table: int) -> dict[tuple[str, str], Cell]:
    """By model and metric."""
    lines = files(__package__).joinpath("arci_paper.csv").read_text(encoding="utf-8").splitlines()
    return {
        (row["model"], row["metric"]): Cell(
            row["mean"], row["half_width"], data={"": float(row["mean"]), "±": float(row["half_width"])}
        )
        for row in csv.DictReader(lines)
        if int(row["table"]) == table
    }


def _table(study: Study, number: int, kind: str) -> Table | None:
    """The paper's intervals carry no correction, so ours beside them do not either."""
    printed, study = _printed(number), replace(study, scores=replace(study.scores, corrected=False))
    names = unique(metric for _, metric in printed)
    models = [model for model in study.models if (model.name, names[0]) in printed]
    rows = []
    for model in models:
        pairs = [(printed[model.name, name], *measure(study, [model], name).cells) for name in names]
        rows.append(model_row(study, model, (cell for pair in pairs for cell in pair)))
    if not rows:
        return None
    columns = [
        METHOD,
        *(
            Column(side, _TITLES.get(name) or study.title(name))
            for name in names
            for side in ("Paper", "Ours")
        ),
    ]
    notes = [
        f"Paper: Table {number} of Hadizadeh Moghaddam et al. (CIKM 2024), on 6,442 patients for new drugs. "
        "Our drug mapping, baselines and searches are our own, so equal numbers are not to be expected.",
        _CLEAN if study.run.protocol == "clean" else "",
        *legend(study, rows),
    ]
    title = f"Beside the ARCI paper's Table {number}"
    caveats = unique([_incomparable(study), *study.caveats])
    return Table(study.stem(f"{kind}-paper"), title, study.provenance, columns, rows, unique(notes), caveats)


def _incomparable(study: Study) -> str:
    ours = study.cohort.settings
    design, reasons = study.cohort.design, []
    if not study.cohort.summary.full_release:
        reasons.append("it used the full release")
    if ours["drug_mapping"] == "none":
        reasons.append("it grouped drugs into ATC classes")
    if classes_by_route(ours["drug_classes"], study.run.protocol):
        reasons.append("it gave each drug all of its classes")
    if design.names or not design.overlap:
        reasons.append("it used random splits")
    if changed := [key for key, usual in _PAPERS_SETTINGS.items() if ours[key] != usual]:
        reasons.append(f"this run changes {listed(changed)}")
    return f"Not comparable with the paper: {listed(reasons)}." if reasons else ""
