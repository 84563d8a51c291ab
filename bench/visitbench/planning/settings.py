"""`--set` and `--models`: what users type, and which model or cohort each setting reaches."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from visitbench.core.errors import InputError
from visitbench.core.words import split_list

Settings = Mapping[str, Any]
"""Values by dotted key: `epochs`, `arci.heads` or `cohort.repeats`."""

SUITE_KEYS = ("search_batch", "simulate", "trials_per_gpu", "gpus_per_trial", "trial_minutes")
COHORT, SPLIT = "cohort.", "split."


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        if not (match := re.fullmatch(r"\s*((?:\[.*?\]|[^=])+?)\s*=\s*(.+?)\s*", pair)):
            raise InputError(f"'{pair}' is not KEY=VALUE, such as epochs=3.")
        key, text = match.groups()
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return flatten(settings)


def flatten(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `arci.heads = 8` as nested tables."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{rest}": leaf for rest, leaf in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def parse_model(name: str) -> tuple[str, dict[str, Any]]:
    """`arci[heads=8]` is the model `arci` with `heads` fixed."""
    match = re.fullmatch(r"(.+?)\[(.*)\]", name)
    return (match[1], parse_settings(split_list(match[2]))) if match else (name, {})


def cohort_settings(layers: Iterable[Settings]) -> dict[str, Any]:
    """The `cohort.` keys without that word. Later layers win, and `cohort.columns.NAME` join into a table."""
    values: dict[str, Any] = {}
    for layer in layers:
        for dotted, value in layer.items():
            if not dotted.startswith(COHORT):
                continue
            key, _, inner = dotted.removeprefix(COHORT).partition(".")
            if not inner:
                values[key] = value
            elif isinstance(values.get(key), dict):
                values[key] = values[key] | {inner: value}
            else:
                values[key] = {inner: value}
    return values


def model_settings(layers: Iterable[Settings], names: Iterable[str], keys: Collection[str]) -> dict[str, Any]:
    """What reaches a model with these config keys. Later layers win; within one, the later name does."""
    values: dict[str, Any] = {}
    for layer in layers:
        values |= {key: value for key, value in layer.items() if key in keys}
        for name in names:
            values |= {
                key.rpartition(".")[2]: v for key, v in layer.items() if key.rpartition(".")[0] == name
            }
    return values
