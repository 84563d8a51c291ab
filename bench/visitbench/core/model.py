"""The model contract."""

from __future__ import annotations

import importlib
import pickle
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel

from visitbench.core.context import Context
from visitbench.core.errors import TrialError
from visitbench.core.examples import Examples
from visitbench.core.explanation import Explanation
from visitbench.core.loading import annotation_of, load_class
from visitbench.core.names import ObjectiveName
from visitbench.core.schema import Need, Schema

Space = Mapping[str, Sequence[Any]]
"""The values to try for each config key. A greedy search takes the keys in this order."""


class Config(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True):
    """A model's hyperparameters: typed fields with JSON values, and the paper's as defaults."""


@dataclass(frozen=True)
class Footprint:
    """What the planner needs to know about a trial before it runs."""

    cost: float = 0.0
    """Training time, relative to one epoch of a small recurrent network. It orders the waiting trials."""
    heavy: bool = False
    """Whether it needs a GPU to itself."""
    gpu: bool = True
    """Whether it can use a GPU at all. If not, it takes only a core."""
    weight_bytes: int = 1_000_000
    revision: str = ""
    """Identifies the content of the `encoder`, which stands for it in the trial's key."""


class Model(ABC):
    """Subclass this, or `DrugNetwork` for a torch network. The annotation of `config` names its class."""

    task: ClassVar[str] = "prescriptions"
    """The task that it was written for, which gives the defaults of `objectives` and `reads`."""
    objectives: ClassVar[tuple[ObjectiveName, ...] | None] = None
    reads: ClassVar[tuple[str, ...] | None] = None
    """The streams that it can read, and `attributes`. It gets those of them that a cohort offers."""
    needs: ClassVar[tuple[Need, ...]] = ()
    space: ClassVar[Space] = {}
    published: ClassVar[Mapping[str, Any]] = {}
    """Config defaults under the `published` protocol."""
    untuned: ClassVar[Mapping[str, Any]] = {}
    """Config defaults in a clean run without a search, so that networks are compared at one size."""
    fixed_rule: ClassVar[bool] = False
    """True for a control that is not meant to learn from an example's input."""
    rungs: ClassVar[tuple[int, ...]] = ()
    """The epochs after which a halving search compares trials, for a model that can pause."""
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

    def explain(self, examples: Examples) -> Explanation | None:
        """Why the model scored this single example as it did, if it can say."""
        return None

    @classmethod
    def reads_on(cls, schema: Schema) -> tuple[str, ...] | None:
        """`reads`, for a model whose inputs depend on the cohort."""
        return cls.reads

    @classmethod
    def warm_up(cls, config: Any) -> None:
        """Import the libraries that `fit` loads on first use, so that no trial is charged for them."""
        return

    @classmethod
    def searched(cls, config: Any, schema: Schema) -> Space:
        """`space`, less the keys that do nothing on this cohort or with this starting config."""
        return cls.space

    @classmethod
    def footprint(cls, config: Any) -> Footprint:
        """Called before any trial starts. Raise `InputError` if something that `config` names is missing."""
        return Footprint()

    @classmethod
    def stored_bytes(cls, config: Any, cohort: Examples) -> int:
        """About what `save` writes. Only estimates of disk space use it."""
        return cls.footprint(config).weight_bytes

    @classmethod
    def cached_bytes(cls, config: Any, cohort: Examples) -> dict[str, int]:
        """About what it adds through `Context.shared`, under names that models which share it agree on."""
        return {}

    @classmethod
    def config_class(cls) -> type[Config]:
        return annotation_of(cls, "config")


def is_built_in(reference: str) -> bool:
    return reference.startswith(("visitbench_models.", "visitbench_baselines."))


def load_model_class(reference: str) -> type[Model]:
    found = load_class(reference, Model, "model")
    if not (found.fixed_rule or is_built_in(found.__module__)):
        # Only a loaded torch gets seeded, and a user's model may not import it until `fit`.
        importlib.import_module("torch")
    return found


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
        raise TrialError(f"predict returned shape {scores.shape}, not (examples, labels) = {expected}")
    if np.isnan(scores).any():
        raise TrialError("predict returned NaN")
    if scores.min(initial=0) < 0 or scores.max(initial=1) > 1:
        raise TrialError("predict returned values outside [0, 1]: it must give probabilities")
    return scores
