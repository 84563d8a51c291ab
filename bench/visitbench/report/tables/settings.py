"""The hyperparameters behind the scores."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath
from statistics import fmean

import numpy as np

from visitbench.core.names import SHARED_KEYS
from visitbench.core.words import listed, unique
from visitbench.report.grid import METHOD, model_row
from visitbench.report.study import Study
from visitbench.report.table import MISSING, Cell, Column, Table, number
from visitbench.store.records import Entrant, Trial


def hyperparameters(study: Study) -> Table:
    columns = [METHOD, Column("Splits"), Column("Trials"), Column("Threshold", numeric=False)]
    columns.append(Column("Hyperparameters", numeric=False, prose=True))
    columns.append(Column("Tried", numeric=False, prose=True))
    rows = []
    for model in study.trained:
        chosen = list(study.chosen(model).values())
        cells = [
            Cell(f"{len(chosen)} of {study.cohort.splits}"),
            number(fmean([len(search.tried) for search in study.searches(model)] or [0]), digits=1),
            Cell(_thresholds(study, model)),
            Cell(_settings(model, list(_varied(study, model)), chosen) or MISSING),
        ]
        cells.append(Cell(_tried(study, model) or MISSING))
        rows.append(model_row(study, model, cells))
    notes = [
        "Trials: finished, in a split on average. Where splits chose differently, the commonest choice is "
        "shown with its count. The keys that varied are listed, or without a search the keys that models "
        "share; thresholds range over splits and labels; trials.csv has every key of every trial."
    ]
    name = study.stem("hyperparameters")
    return Table(name, "Chosen hyperparameters", study.setting, columns, rows, notes, study.caveats)


def _thresholds(study: Study, model: Entrant) -> str:
    values = [
        value for entry in study.scores.entries[model.name].values() for value in np.ravel(entry.threshold)
    ]
    return " to ".join(unique(f"{value:.3g}" for value in (min(values), max(values)))) if values else MISSING


def _varied(study: Study, model: Entrant) -> dict[str, list[object]]:
    """The values that were tried, of each key that took several."""
    configs = [trial.spec.config for search in study.searches(model) for trial in search.tried]
    tried = {
        key: [v for v in values if any(c[key] == v for c in configs)] for key, values in model.space.items()
    }
    return {key: values for key, values in tried.items() if len(values) > 1}


def _tried(study: Study, model: Entrant) -> str:
    varied = _varied(study, model)
    parts = [f"{key}: {', '.join(map(_shown, values))}" for key, values in varied.items()]
    unreached = [key for key, values in model.space.items() if key not in varied and len(values) > 1]
    if unreached and study.chosen(model):
        parts.append(f"the budget ended before {listed(unreached)}")
    return "; ".join(parts)


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _settings(model: Entrant, varied: list[str], chosen: list[Trial]) -> str:
    keys = varied or [key for key in model.config if key in SHARED_KEYS] or list(model.config)
    values = {key: [trial.spec.config.get(key) for trial in chosen] for key in keys if chosen}
    if "encoder" in values:
        values["encoder"] = [PurePath(str(encoder)).name for encoder in values["encoder"]]
    return ", ".join(f"{key}={_commonest(found)}" for key, found in values.items())


def _commonest(values: Iterable[object]) -> str:
    counts = Counter(map(_shown, values))
    ((value, count),) = counts.most_common(1)
    return value if len(counts) == 1 else f"{value} ({count}×)"


def ensemble_weights(study: Study) -> Table | None:
    entries = next((study.scores.entries[m.name] for m in study.entrants if m.kind == "ensemble"), {})
    if not entries:
        return None
    rows = []
    for model in study.trained:
        weights = [entry.weights.get(model.name, 0.0) for entry in entries.values()]
        figures = fmean(weights), min(weights), max(weights)
        rows.append(model_row(study, model, [Cell(f"{value:.2f}", data={"": value}) for value in figures]))
    note = (
        f"Chosen in each split, greedily, by the {study.title(study.main_metric)} of the members' weighted "
        "mean on the patients that choose epochs."
    )
    columns = [METHOD, Column("Mean"), Column("Lowest"), Column("Highest")]
    return Table(
        study.stem("ensemble"), "The ensemble's weights", study.setting, columns, rows, [note], study.caveats
    )
