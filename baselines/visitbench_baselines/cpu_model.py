"""The base of the models that need no torch, and so no GPU."""

from typing import Any, ClassVar

from visitbench.core.examples import Examples
from visitbench.core.model import Footprint, Model


class CpuModel(Model):
    cost: ClassVar[float] = 0.02
    """The time of a whole fit, relative to one epoch of a small recurrent network."""

    @classmethod
    def footprint(cls, config: Any) -> Footprint:
        return Footprint(cost=cls.cost, gpu=False)

    @classmethod
    def stored_bytes(cls, config: Any, cohort: Examples) -> int:
        """A number for each label."""
        return 8 * len(cohort.schema.labels)
