"""The outcome of one check."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass

from visitbench.core.errors import InputError


class ContractError(Exception):
    pass


@dataclass(frozen=True)
class Verdict:
    check: str
    problem: str = ""
    """Empty if the check passed."""

    @classmethod
    def of(cls, name: str, check: Callable[[], object]) -> Verdict:
        try:
            check()
        except (ContractError, InputError) as error:
            return cls(name, str(error))
        except Exception:
            return cls(name, traceback.format_exc())
        return cls(name)
