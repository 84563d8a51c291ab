"""Errors that the command line shows as one plain message."""

import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import PurePath


class InputError(Exception):
    """Something that the user can put right. The message names the cause and holds no patient data."""


class TaskUnavailableError(InputError):
    """The data is readable but holds nothing for this task, such as MIMIC without its notes."""


class EmptyCohortError(InputError):
    """A filter left nothing."""


class TrialError(ValueError):
    """A trial's fault that the harness found itself, so that its message holds no patient data."""


class RunStopped(Exception):
    """The machines failed, and the same command resumes the run."""


def type_and_place(error: BaseException) -> str:
    """Such as `KeyError at my_model.py, line 12`. The error's own text may quote a patient's record."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not re.search(r"-packages|/lib/python|^<", frame.filename)]
    users = [frame for frame in own if not re.search(r"/visitbench(_\w+)?/\w+/\w+\.py$", frame.filename)]
    if not frames:
        return type(error).__name__
    last = (users or own or frames)[-1]
    return f"{type(error).__name__} at {PurePath(last.filename).name}, line {last.lineno}"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, suggesting the nearest."""
    choices = sorted(set(known))
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} '{name}'. {hint}")
