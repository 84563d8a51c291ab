"""From a model's name and the settings to its starting configuration, inputs and search space."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from visitbench.core.errors import InputError, unknown
from visitbench.core.loading import reference_to
from visitbench.core.model import Model, load_model_class
from visitbench.core.names import SHARED_KEYS, Protocol
from visitbench.core.schema import Schema
from visitbench.core.settings import Inputs
from visitbench.planning.catalog import FILE, MODELS
from visitbench.planning.naming import short_names
from visitbench.planning.serving import inputs_of
from visitbench.planning.settings import COHORT, SPLIT, SUITE_KEYS, Settings, model_settings, parse_model
from visitbench.planning.strategies import is_numeric
from visitbench.planning.suite import validated
from visitbench.store.records import Entrant

_INPUTS = "inputs"
"""The key that every model has, although it is in no config."""


class _Narrowing(BaseModel):
    inputs: Inputs | None = None


def look_up(name: str) -> Entrant:
    """With the fields that its name alone decides."""
    if name.startswith(FILE):
        return Entrant(
            id=name, name=name, title=short_names(name)[-1], role="user", reference="", kind="file"
        )
    id_, variant = parse_model(name)
    if ":" in id_:
        found = Entrant(id=id_, title=id_.partition(":")[2], role="user", reference=id_)
    elif id_ in MODELS:
        found = MODELS[id_]
    else:
        raise InputError(f"{unknown('model', id_, MODELS)} A model of your own is written module:Class.")
    if variant and found.kind != "trained":
        raise InputError(f"{id_} has no keys to set in brackets.")
    return found.model_copy(
        update={"name": name, "variant": variant, "title": found.title + name.removeprefix(id_)}
    )


def trained(names: Iterable[str]) -> list[str]:
    """Without the ensemble, and the files of scores."""
    return [name for name in names if look_up(name).kind == "trained"]


def class_of(name: str) -> type[Model]:
    if not trained([name]):
        raise InputError(f"{name} is not trained, so it has no code or settings of its own.")
    return load_model_class(look_up(name).reference)


def _aliases(name: str) -> list[str]:
    """What may stand before the dot in `--set`, the most specific last."""
    id_, _ = parse_model(name)
    return [*short_names(id_)[::-1], id_, *short_names(name)[::-1], name]


def _keys(name: str) -> list[str]:
    return [*class_of(name).config_class().model_fields, _INPUTS]


@dataclass(frozen=True)
class Terms:
    """What a run sets for all of a cohort's models."""

    layers: Sequence[Settings] = ()
    """The strongest last. A key that they set is not searched."""
    defaults: Sequence[Settings] = ()
    search: bool = False
    protocol: Protocol = "clean"

    def _kept(self, entrant: Entrant) -> dict[str, Any]:
        aliases = _aliases(entrant.name)
        if clash := model_settings(self.layers, aliases, ()).keys() & entrant.fixed.keys():
            raise InputError(
                f"{entrant.id} is defined by its value of '{min(clash)}', so that cannot be set."
            )
        return model_settings(self.layers, aliases, _keys(entrant.name)) | entrant.fixed | entrant.variant

    def configure(self, name: str) -> Entrant:
        """With its configuration, and the inputs that it is narrowed to, if any. It needs no cohort."""
        if (entrant := look_up(name)).kind != "trained":
            return entrant
        model_class = class_of(name)
        given = model_settings(self.defaults, _aliases(name), _keys(name)) | self._kept(entrant)
        config_class = model_class.config_class()
        narrowing = {} if _INPUTS in config_class.model_fields else {_INPUTS: given.pop(_INPUTS, None)}
        usual = {} if self.search else model_class.untuned
        if self.protocol == "published":
            usual = model_class.published
        config = validated(config_class, {**usual, **given}, name).model_dump(mode="json")
        if strange := model_class.space.keys() - config.keys():
            raise InputError(f"The search space of {name}: {unknown('key', min(strange), config)}")
        changes = {
            "reference": reference_to(model_class),
            "config": config,
            "given": {key: config[key] for key in given},
            "inputs": validated(_Narrowing, narrowing, name).inputs or (),
        }
        return entrant.model_copy(update=changes)

    def enter(self, entrant: Entrant, schema: Schema) -> Entrant:
        """A configured model, with what it reads of this cohort and its search space there."""
        model_class, config, space = class_of(entrant.name), entrant.config, {}
        inputs = inputs_of(model_class, schema, entrant)
        if not self.search:
            return entrant.model_copy(update={"inputs": inputs})
        searched = model_class.searched(model_class.config_class()(**config), schema.reading(inputs))
        for key, candidates in searched.items():
            if key not in self._kept(entrant):
                candidates = _as_json(candidates, f"The search space of {entrant.name}, for '{key}',")
                tried = candidates if config[key] in candidates else [*candidates, config[key]]
                space[key] = sorted(set(tried)) if is_numeric(tried) else tried
        return entrant.model_copy(update={"inputs": inputs, "space": space})


def _as_json(values: Iterable[Any], what: str) -> list[Any]:
    try:
        return to_jsonable_python(list(values), fallback=lambda number: number.item())
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"{what} must be a list of numbers, text or other JSON values.") from None


def check_keys(settings: Settings, names: Sequence[str], cohort_keys: Collection[str] = ()) -> None:
    """Refuse a key that reaches none of these models, since it is probably mistyped."""
    names = trained(names)
    owners = {alias: name for name in [*trained(MODELS), *names] for alias in _aliases(name)}
    for dotted in settings:
        owner, _, key = dotted.rpartition(".")
        if dotted.startswith((COHORT, SPLIT)) or dotted in SHARED_KEYS:
            continue
        if dotted in SUITE_KEYS:
            raise InputError(f"{dotted} applies to a whole suite: put it at the top of the suite's file.")
        if owner and owner not in owners:
            raise InputError(f"{dotted}: {unknown('model', owner, [*owners, 'cohort', 'split'])}")
        if owner and key not in _keys(owners[owner]):
            raise InputError(f"{dotted}: {unknown('key', key, _keys(owners[owner]))}")
        if not (owner or any(key in _keys(name) for name in names)):
            if key in cohort_keys:
                raise InputError(f"Unknown key '{key}'. Did you mean '{COHORT}{key}'?")
            known = [key for name in names for key in _keys(name)]
            raise unknown(
                "key", key, [*known, *SHARED_KEYS, *SUITE_KEYS, *(COHORT + key for key in cohort_keys)]
            )
