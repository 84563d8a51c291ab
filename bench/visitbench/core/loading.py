"""`module:name` references, the one route to built-in and users' code."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from visitbench.core.errors import InputError

if TYPE_CHECKING:
    from visitbench.core.model import Model


def resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def load_model_class(reference: str) -> "type[Model]":
    """The class behind `module:Class`. A user's module is found in the working directory."""
    from visitbench.core.model import Model

    place = str(Path.cwd())
    if place not in sys.path:
        # Last, so that a user's `random.py` or `tests/` cannot hide a library.
        sys.path.append(place)
    module, _, name = reference.partition(":")
    module = module.removesuffix(".py").removeprefix("./").replace("/", ".")
    try:
        found = resolve(f"{module}:{name}")
    except Exception as error:
        raise InputError(f"Cannot load the model '{reference}': {type(error).__name__}: {error}") from error
    if not (inspect.isclass(found) and issubclass(found, Model)):
        raise InputError(f"'{reference}' is not a subclass of visitbench.core.model.Model.")
    if inspect.isabstract(found):
        missing = " and ".join(sorted(found.__abstractmethods__))
        raise InputError(f"'{reference}' must define {missing}.")
    if not (found.fixed_rule or found.__module__.startswith("visitbench")):
        # Only a loaded torch gets seeded, and a user's model may not import it until `fit`.
        importlib.import_module("torch")
    return found
