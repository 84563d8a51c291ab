"""The hyperparameters behind the scores."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath
from statistics import fmean

from visitbench.report.grid import METHOD, model_row
from visitbench.report.study import Study
from visitbench.report.table import MISSING, Cell, Column, Table, number
from visitbench.sweep.records import ModelRecord, Trial
from visitbench.sweep.settings import SHARED_KEYS


def hyperparameters(study: Study) -> Table:
    columns = [METHOD, Column("Splits"), Column("Trials"), Column("Threshold", numeric=False)]
    columns.append(Column("Hyperparameters", numeric=False, prose=True))
    rows = []
    for model in study.cohort.models:
        chosen = list(study.chosen(model).values())
        cells = [
            Cell(f"{len(chosen)} of {study.cohort.splits}"),
            number(fmean([len(cell.trials) for cell in study.cells(model)] or [0]), digits=1),
            Cell(_commonest(trial.threshold for trial in chosen) if chosen else MISSING),
            Cell(_settings(model, chosen) or MISSING),
        ]
        rows.append(model_row(model, cells))
    notes = [
        "Trials: finished, in a split on average. Where splits chose differently, the commonest choice is "
        "shown with its count. The searched keys are listed, or without a search the keys that models share; "
        "trials.csv has every key of every trial."
    ]
    name = study.stem("hyperparameters")
    return Table(name, "Chosen hyperparameters", study.setting, columns, rows, notes, study.caveats)


def _settings(model: ModelRecord, chosen: list[Trial]) -> str:
    keys = list(model.space) or [key for key in model.config if key in SHARED_KEYS] or list(model.config)
    values = {key: [trial.spec.config.get(key) for trial in chosen] for key in keys if chosen}
    if "encoder" in values:
        values["encoder"] = [PurePath(str(encoder)).name for encoder in values["encoder"]]
    return ", ".join(f"{key}={_commonest(found)}" for key, found in values.items())


def _commonest(values: Iterable[object]) -> str:
    counts = Counter(f"{value:g}" if isinstance(value, float) else str(value) for value in values)
    ((value, count),) = counts.most_common(1)
    return value if len(counts) == 1 else f"{value} ({count}×)"
