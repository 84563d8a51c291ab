"""ARCI: attentive recommendation with contrasted intents."""

from visitbench_models.arci.model import Arci, ArciConfig

__all__ = ["Arci", "ArciConfig"]
