"""From a model's name and the settings to its class, starting configuration and search space."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic_core import to_jsonable_python

from visitbench.core.errors import InputError, unknown
from visitbench.core.loading import load_model_class
from visitbench.core.model import Footprint, Model
from visitbench.core.schema import Schema
from visitbench.core.settings import CohortSettings, Protocol, Task
from visitbench.sweep.catalog import MODELS, Entry
from visitbench.sweep.records import ModelRecord
from visitbench.sweep.searches import is_numeric
from visitbench.sweep.settings import COHORT, SHARED_KEYS, SUITE_KEYS, Settings, model_settings, parse_model
from visitbench.sweep.suite import validated

_LACKS = {
    "interactions": "drug interactions, which need ATC classes and reference tables",
    "molecules": "molecules, which need ATC classes and reference tables",
    "repeats": "repeated drugs as targets (cohort.repeats=true)",
}


@dataclass(frozen=True)
class Entrant:
    record: ModelRecord
    model_class: type[Model]
    free: Sequence[str]
    """The keys that a search may change."""

    def on(self, schema: Schema) -> "Entrant":
        """With its search space for this cohort."""
        config, space = self.record.config, {}
        for key, candidates in self.model_class.searched(
            self.model_class.config_class()(**config), schema
        ).items():
            if key in self.free:
                candidates = _as_json(candidates, f"The search space of {self.record.name}, for '{key}',")
                tried = [*candidates, *([] if config[key] in candidates else [config[key]])]
                space[key] = sorted(set(tried)) if is_numeric(tried) else tried
        return replace(self, record=self.record.model_copy(update={"space": space}))

    @property
    def reference(self) -> str:
        return f"{self.model_class.__module__}:{self.model_class.__qualname__}"

    def footprint(self, config: dict[str, Any]) -> Footprint:
        return self.model_class.footprint(self.model_class.config_class()(**config))

    def why_not(self, schema: Schema) -> str:
        """Why it cannot run on this cohort; empty if it can."""
        lacking = [need for need in self.model_class.needs if not schema.has(need)]
        return f"needs {_LACKS[lacking[0]]}" if lacking else ""


@cache
def entry_of(name: str) -> Entry:
    id_, _ = parse_model(name)
    if ":" in id_:
        return Entry(load_model_class(id_).task, "user", id_.partition(":")[2], id_)
    if id_ not in MODELS:
        raise InputError(f"{unknown('model', id_, MODELS)} A model of your own is written module:Class.")
    return MODELS[id_]


def task_of(name: str) -> Task:
    return entry_of(name).task


def _aliases(name: str) -> list[str]:
    """What may stand before the dot in `--set`, the most specific last."""
    id_, _ = parse_model(name)
    return [id_.rpartition(":")[2], id_, name]


def _keys(name: str) -> Iterable[str]:
    return load_model_class(entry_of(name).reference).config_class().model_fields


def enter(
    name: str, layers: Sequence[Settings], defaults: Settings, search: bool, protocol: Protocol = "clean"
) -> Entrant:
    entry, (id_, variant) = entry_of(name), parse_model(name)
    model_class, keys = load_model_class(entry.reference), list(_keys(name))
    for key in model_settings(layers, _aliases(name), ()).keys() & entry.fixed.keys():
        raise InputError(f"{id_} is defined by its value of '{key}', so that cannot be set.")
    kept = model_settings(layers, _aliases(name), keys) | dict(entry.fixed) | variant
    given = model_settings([defaults], _aliases(name), keys) | kept
    usual = model_class.published if protocol == "published" else {} if search else model_class.untuned
    config = validated(model_class.config_class(), {**usual, **given}, name).model_dump(mode="json")
    for key in model_class.space:
        if key not in config:
            raise InputError(f"The search space of {name}: {unknown('key', key, config)}")
    title = entry.title + name.removeprefix(id_)
    record = ModelRecord(
        name=name,
        id=id_,
        variant=variant,
        title=title,
        role=entry.role,
        config=config,
        space={},
        given={key: config[key] for key in given},
    )
    return Entrant(record, model_class, [key for key in keys if search and key not in kept])


def _as_json(values: Iterable[Any], what: str) -> list[Any]:
    try:
        return to_jsonable_python(list(values), fallback=lambda number: number.item())
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{what} must be a list of numbers, text or other JSON values.") from None


def check_keys(settings: Settings, names: Sequence[str]) -> None:
    """Refuse a key that reaches none of these models, since it is probably mistyped."""
    owners = {alias: name for name in [*MODELS, *names] for alias in _aliases(name)}
    for dotted in settings:
        owner, _, key = dotted.rpartition(".")
        if dotted.startswith(COHORT) or dotted in SHARED_KEYS:
            continue
        if dotted in SUITE_KEYS:
            raise InputError(f"{dotted} applies to a whole suite: put it at the top of the suite's file.")
        if owner and owner not in owners:
            raise InputError(f"{dotted}: {unknown('model', owner, [*owners, 'cohort'])}")
        reached = [owners[owner]] if owner else names
        if not any(key in _keys(name) for name in reached):
            known = {key for name in reached for key in _keys(name)}
            general = [] if owner else [*SHARED_KEYS, *SUITE_KEYS, *_cohort_keys()]
            raise InputError(f"{dotted}: " * bool(owner) + str(unknown("key", key, [*known, *general])))


def _cohort_keys() -> list[str]:
    return [COHORT + key for key in CohortSettings.model_fields]
