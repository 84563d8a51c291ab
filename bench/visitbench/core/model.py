"""The model contract."""

from __future__ import annotations

import inspect
import pickle
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.explanation import TemporalPaths, WordWeights
from visitbench.core.schema import Schema
from visitbench.core.settings import Task

Need = Literal["interactions", "molecules", "repeats"]
Space = Mapping[str, Sequence[Any]]
"""The values to try for each config key. A greedy search takes the keys in this order."""


class Config(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True):
    """A model's hyperparameters: typed fields with JSON values, and the paper's as defaults."""


@dataclass(frozen=True)
class Footprint:
    """What the planner needs to know about a trial before it runs."""

    cost: float = 0.0
    """Training time, relative to one epoch of a small recurrent network. The longest trials start first."""
    heavy: bool = False
    """Whether it needs a GPU to itself."""
    weight_bytes: int = 1_000_000
    revision: str = ""
    """Identifies the content of the `encoder`, which stands for it in the trial's key."""


class Model(ABC):
    """Subclass this, or `DrugNetwork` for a torch network. The annotation of `config` names its class."""

    task: ClassVar[Task] = "prescriptions"
    needs: ClassVar[tuple[Need, ...]] = ()
    space: ClassVar[Space] = {}
    published: ClassVar[Mapping[str, Any]] = {}
    """Config defaults under the `published` protocol."""
    untuned: ClassVar[Mapping[str, Any]] = {}
    """Config defaults in a clean run without a search, so that networks are compared at one size."""
    fixed_rule: ClassVar[bool] = False
    """True for a control that is not meant to learn from an example's input."""
    config: Config

    def __init__(self, config: Config, schema: Schema) -> None:
        super().__init__()
        self.config = config
        self.schema = schema

    @abstractmethod
    def fit(self, train: Examples, valid: Examples, context: Context) -> None:
        """Learn from `train`. `valid` is only for choosing, such as when to stop."""

    @abstractmethod
    def predict(self, examples: Examples) -> np.ndarray:
        """Probabilities, (examples, labels). Row `i` may depend only on example `i`'s own history."""

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into an empty folder. By default, pickle the attributes."""
        learned = {name: value for name, value in vars(self).items() if name not in ("config", "schema")}
        (folder / "model.pickle").write_bytes(pickle.dumps(learned))

    def load(self, folder: Path, context: Context) -> None:
        """Take the place of `fit` on a new model with the same config and schema."""
        vars(self).update(pickle.loads((folder / "model.pickle").read_bytes()))

    def arrays(self, examples: Examples) -> dict[str, np.ndarray]:
        """Small arrays about the test examples, stored with the trial for figures."""
        return {}

    def explain(self, examples: Examples) -> TemporalPaths | WordWeights | None:
        """Why the model scored this single example as it did, if it can say."""
        return None

    @classmethod
    def searched(cls, config: Any, schema: Schema) -> Space:
        """`space`, less the keys that do nothing on this cohort or with this starting config."""
        return cls.space

    @classmethod
    def footprint(cls, config: Any) -> Footprint:
        """Called before any trial starts. Raise `InputError` if something that `config` names is missing."""
        return Footprint()

    @classmethod
    def config_class(cls) -> type[Config]:
        owner = next(base for base in cls.__mro__ if "config" in inspect.get_annotations(base))
        return inspect.get_annotations(owner, eval_str=True)["config"]


def without(space: Space, inert: Collection[str]) -> Space:
    return {key: values for key, values in space.items() if key not in inert}


def seed_everything(*numbers: int) -> None:
    """Seed the global generators of Python, NumPy and, if a model has imported it, torch."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002  (users' models draw from the global generator)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def create(model_class: type[Model], config: Config, schema: Schema, seed: int) -> Model:
    """A new model whose initial weights depend only on the seed."""
    seed_everything(seed)
    return model_class(config, schema)


def checked_predict(model: Model, examples: Examples) -> np.ndarray:
    """Predict without showing the targets, and refuse anything but probabilities of the right shape."""
    scores = np.asarray(model.predict(examples.without_targets()), dtype=np.float32)
    expected = (len(examples), len(examples.schema.labels))
    if scores.shape != expected:
        raise ValueError(f"predict returned shape {scores.shape}, not (examples, labels) = {expected}")
    if np.isnan(scores).any():
        raise ValueError("predict returned NaN")
    if scores.min(initial=0) < 0 or scores.max(initial=1) > 1:
        raise ValueError("predict returned values outside [0, 1]: it must give probabilities")
    return scores
