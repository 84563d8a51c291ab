"""The short names by which users may call a model."""

from collections.abc import Iterable
from pathlib import PurePath

from visitbench.core.errors import InputError, unknown
from visitbench.core.words import listed, unique
from visitbench.planning.catalog import FILE


def short_names(name: str) -> list[str]:
    """`Net[width=8]` and `mine[width=8]` for `models.mine:Net[width=8]`; a file's name for its scores."""
    if name.startswith(FILE):
        path = PurePath(name.removeprefix(FILE))
        return [path.name, path.name.partition(".")[0]]
    id_, bracket, variant = name.partition("[")
    module, _, class_name = id_.rpartition(":")
    file = PurePath(module.removesuffix(".py").replace(".", "/")).name
    return [short + bracket + variant for short in (class_name, file) if short]


def _plain(name: str) -> str:
    return name.lower().replace(" ", "")


def matching(typed: str, names: Iterable[str]) -> str | None:
    """The one of these models that is meant, if any."""
    names = unique(names)
    if typed in names:
        return typed
    found = [name for name in names if _plain(name) == _plain(typed)]
    found = found or [name for name in names if _plain(typed) in map(_plain, short_names(name))]
    if len(found) > 1:
        raise InputError(f"'{typed}' may mean {listed(found)}. Give the whole name.")
    return found[0] if found else None


def find_model(typed: str, names: Iterable[str]) -> str:
    names = list(names)
    if (found := matching(typed, names)) is None:
        raise unknown("model", typed, names)
    return found
