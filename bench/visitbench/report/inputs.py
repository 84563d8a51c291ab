"""What each of a study's models read, in sentences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from visitbench.core.names import NOTES
from visitbench.core.words import counted, listed, unique
from visitbench.report.study import Study
from visitbench.store.records import Entrant


def _by_model(what: str, titles: Mapping[str, list[str]]) -> str:
    """A sentence that gives each value with its models. The commonest needs none, if they are many."""
    if not titles:
        return ""
    usual, *others = sorted(titles, key=lambda value: -len(titles[value]))
    if not others:
        return f"{what}: {usual}."
    rest = "; ".join(f"{value} for {listed(titles[value])}" for value in others)
    if len(titles[usual]) > 2:
        return f"{what}: {usual}, but {rest}."
    return f"{what}: {usual} for {listed(titles[usual])}; {rest}."


def note_configs(study: Study, key: str) -> list[tuple[Entrant, dict[str, Any]]]:
    """The chosen configurations that have this key, of the models that read notes."""
    found = []
    for model in study.entrants:
        if NOTES in model.inputs:
            configs = [trial.spec.config for trial in study.chosen(model).values()] or [model.config]
            found += [(model, config) for config in configs if key in config]
    return found


def token_cuts(study: Study) -> dict[str, int | None]:
    """How many tokens of a note each model reads, where it has a `max_tokens`; None for all."""
    return {model.name: config["max_tokens"] for model, config in note_configs(study, "max_tokens")}


def note_reading(study: Study, models: Sequence[Entrant]) -> str:
    """How much of each note these models read."""
    cuts, readers = token_cuts(study), defaultdict(list)
    for model in models:
        if model.name in cuts:
            cut = cuts[model.name]
            readers[f"its first {cut:,} tokens" if cut else "the whole"].append(model.title)
    return _by_model("Read of each note", readers)


def reading(study: Study, models: Sequence[Entrant]) -> str:
    readers = defaultdict(list)
    for model in models:
        if model.inputs and model.kind == "trained":
            readers[listed(model.inputs)].append(model.title)
    return " ".join(unique([_by_model("Inputs", readers), note_reading(study, models)]))


def imports(study: Study, models: Sequence[Entrant]) -> list[str]:
    """What must be said of the models whose scores came from a file."""
    found = []
    for model in models:
        if model.kind != "file":
            continue
        trials, title = study.chosen(model).values(), model.title
        found.append(f"{title}: scores from a file, so what its model was shown is not checked.")
        if any(trial.threshold is not None for trial in trials):
            found.append(f"{title} lacks some validation examples, so its threshold is 0.5, not tuned.")
        if ignored := max((trial.ignored_rows for trial in trials), default=0):
            found.append(
                f"{title}: up to {counted(ignored, 'row')} of no scored visit and label were ignored."
            )
    return found
