"""`module:name` references, the one route to built-in and users' code."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

from visitbench.core.errors import InputError


def resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def load(reference: str, kind: str) -> Any:
    """What a user's `module:name` stands for. Their module is found in the working directory."""
    place = str(Path.cwd())
    if place not in sys.path:
        # Last, so that a user's `random.py` or `tests/` cannot hide a library.
        sys.path.append(place)
    module, _, name = reference.partition(":")
    module = module.removesuffix(".py").removeprefix("./").replace("/", ".")
    try:
        return resolve(f"{module}:{name}")
    except Exception as error:
        raise InputError(f"Cannot load the {kind} '{reference}': {type(error).__name__}: {error}") from error


def load_class(reference: str, base: type, kind: str) -> Any:
    found = load(reference, kind)
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise InputError(f"'{reference}' is not a subclass of {base.__module__}.{base.__name__}.")
    if inspect.isabstract(found):
        missing = " and ".join(sorted(vars(found)["__abstractmethods__"]))
        raise InputError(f"'{reference}' must define {missing}.")
    return found


def reference_to(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def annotation_of(owner: type, name: str) -> Any:
    """The class that the nearest annotation of this attribute names."""
    nearest = next(base for base in owner.__mro__ if name in inspect.get_annotations(base))
    return inspect.get_annotations(nearest, eval_str=True)[name]
