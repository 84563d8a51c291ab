"""A model on a device, against the same model on the CPU."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from visitbench.contract.checks import Subject
from visitbench.contract.fitting import fit
from visitbench.contract.verdicts import ContractError
from visitbench.core.model import Model, checked_predict, create
from visitbench.core.names import NOTES

_SCORE_TOLERANCE, _HALF_PRECISION_TOLERANCE = 5e-3, 5e-2
_LOSS_TOLERANCE = 0.25
"""Dropout draws other masks on another device, so the two fits only resemble each other."""


def compare_devices(model_class: type[Model], settings: Mapping[str, Any], device: str) -> None:
    """Train on both, and load the device's weights on both."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        cohort = Subject(model_class, settings, folder).cohort
        there = fit(model_class, cohort, folder / "cache", settings, device=device)
        here = there if device == "cpu" else fit(model_class, cohort, folder / "cache", settings)
        for found, expected in zip(there.context.curve, here.context.curve, strict=False):
            if not abs(found.loss - expected.loss) <= _LOSS_TOLERANCE * abs(expected.loss):
                raise ContractError(
                    f"Its loss is {found.loss:.3g} on {device}, and {expected.loss:.3g} on the CPU."
                )
        (folder / "saved").mkdir()
        there.model.save(folder / "saved")
        for place in dict.fromkeys([device, "cpu"]):
            loaded = create(model_class, there.model.config, there.model.schema, seed=1)
            loaded.load(folder / "saved", replace(there.context, device=place))
            gap = np.abs(checked_predict(loaded, there.test) - there.scores).max()
            halved = NOTES in cohort.schema.streams and place != device
            if not gap <= (_HALF_PRECISION_TOLERANCE if halved else _SCORE_TOLERANCE):
                raise ContractError(f"Scores move by {gap:.2g} when its weights are loaded on {place}.")
