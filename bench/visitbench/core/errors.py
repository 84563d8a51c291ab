"""Errors that the command line shows as one plain message."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something that the user can put right. The message names the cause and holds no patient data."""


class TaskUnavailableError(InputError):
    """The data is readable but holds nothing for this task, such as MIMIC without its notes."""


class EmptyCohortError(InputError):
    """A filter left nothing."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, suggesting the nearest."""
    choices = sorted(set(known))
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} '{name}'. {hint}")
