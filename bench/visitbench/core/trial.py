"""One fit of one model on one split."""

import json
from functools import cached_property
from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from visitbench.core.settings import Protocol


def digest_of(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class TrialSpec(BaseModel, frozen=True):
    """All that decides a trial's result."""

    cohort: str
    """The cohort's digest."""
    split: int
    seed: int
    protocol: Protocol
    model: str
    """`module:Class`"""
    config: dict[str, Any]
    code: str
    """A digest of the model's code and the code that trains it."""
    revision: str = ""
    """A digest of the encoder, if the model has one."""

    @cached_property
    def key(self) -> str:
        """An encoder counts by its content, so that its name or folder does not matter."""
        return digest_of(self.model_dump(exclude={"config": {"encoder"}} if self.revision else None))
