"""The keys that every network has."""

from typing import Any

from pydantic import Field, model_validator

from visitbench.core.model import Config


class NetworkConfig(Config, frozen=True):
    epochs: int = Field(1000, ge=1)
    """A cap, which training should not reach."""
    patience: int = Field(5, ge=0)
    """Stop after this many epochs without a better validation score; 0 runs every epoch."""
    patience_steps: int = Field(200, ge=0)
    """Wait for at least this many steps too, since a small cohort's epoch may be a single one."""
    lr: float = Field(1e-3, gt=0)
    batch_size: int = Field(128, ge=1)
    width: int = Field(128, ge=1)
    clip: float = Field(0.0, ge=0)
    """The largest gradient norm; 0 for no clipping."""

    @model_validator(mode="before")
    @classmethod
    def _patience_as_given(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Whoever sets `patience` alone means that many epochs."""
        return {"patience_steps": 0, **values} if "patience" in values else values

    @property
    def likely_epochs(self) -> int:
        """For estimates of time."""
        return min(self.epochs, 5 * self.patience or self.epochs)
