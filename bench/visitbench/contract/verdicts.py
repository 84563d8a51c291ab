"""The outcome of one check."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass

from visitbench.core.errors import InputError, type_and_place


class ContractError(Exception):
    pass


@dataclass(frozen=True)
class Verdict:
    check: str
    problem: str = ""
    """Empty if the check passed."""

    @classmethod
    def of(cls, name: str, check: Callable[[], object], invented: bool = True) -> Verdict:
        """An error's text is only shown if the patients are invented."""
        try:
            check()
        except (ContractError, InputError) as error:
            cause = error.__cause__ if invented else None
            return cls(name, "".join(traceback.format_exception(cause)) if cause else str(error))
        except Exception as error:
            return cls(name, traceback.format_exc() if invented else type_and_place(error))
        return cls(name)
