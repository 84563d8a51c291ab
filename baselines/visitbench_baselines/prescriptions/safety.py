"""What the drug recommenders share: a loss that trades accuracy against drug-drug interactions (DDI)."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from pydantic import Field
from torch import Tensor

from visitbench.core.model import Space, without
from visitbench.core.names import CODES, DIAGNOSES, DRUGS, PROCEDURES
from visitbench.core.schema import Need, Schema
from visitbench.layers.losses import Interactions, bce, hinge
from visitbench.training.drugs import DrugBatch
from visitbench_baselines.prescriptions.baseline import Baseline, BaselineConfig
from visitbench_baselines.prescriptions.visits import reads_own_codes


class SafetyConfig(BaselineConfig, frozen=True):
    lr: float = Field(3e-3, gt=0)
    """Above the papers', which update after each visit and so take a hundred times the steps."""
    width: int = Field(64, ge=1)
    margin_weight: float = Field(0.05, ge=0, le=1)
    """The margin loss's share of the accuracy loss; BCE has the rest."""
    ddi_target: float = Field(0.06, gt=0, le=1)
    """The DDI rate that a predicted set may have without penalty."""
    ddi_weight: float = Field(5e-4, ge=0)
    """The penalty for each expected interacting ordered pair; 0 trains for accuracy alone."""


def accuracy_loss(logits: Tensor, targets: Tensor, margin_weight: float) -> Tensor:
    """(examples,)."""
    return (1 - margin_weight) * bce(logits, targets) + margin_weight * hinge(logits.sigmoid(), targets)


class DrugRecommender(Baseline):
    """It reads diagnoses and procedures where an example shows its own, and otherwise the drugs."""

    reads: ClassVar[tuple[str, ...] | None] = CODES
    needs: ClassVar[tuple[Need, ...]] = ("interactions",)

    @classmethod
    def reads_on(cls, schema: Schema) -> tuple[str, ...]:
        if not reads_own_codes(schema):
            return (DRUGS,)
        return CODES if "drug_labels" in cls.needs else (DIAGNOSES, PROCEDURES)


class Recommender(DrugRecommender):
    """Matches a patient against encoded drugs, and minimises β × accuracy loss + (1 − β) × DDI loss.

    The papers update on one visit at a time, so each example of a batch has its own DDI rate and β.
    """

    config: SafetyConfig
    rungs = (4, 12)

    @classmethod
    def searched(cls, config: SafetyConfig, schema: Schema) -> Space:
        penalised = config.ddi_weight and schema.interactions
        return without(cls.space, [] if penalised else ["ddi_target", "kp"])

    def __init__(self, config: SafetyConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        self.interactions = Interactions(schema)
        self._encoded: Any = None

    @abstractmethod
    def encode_drugs(self) -> Any:
        """All that does not depend on the patient."""

    @abstractmethod
    def match(self, batch: DrugBatch, drugs: Any) -> Tensor:
        """Logits, from what `encode_drugs` gave."""

    @abstractmethod
    def accuracy_share(self, rate: Tensor) -> Tensor:
        """β, from each example's DDI rate."""

    def train(self, mode: bool = True) -> Self:
        self._encoded = None
        return super().train(mode)

    def forward(self, batch: DrugBatch) -> Tensor:
        if self.training:
            return self.match(batch, self.encode_drugs())
        if self._encoded is None:  # Once for a whole evaluation, which begins with `eval()`.
            self._encoded = self.encode_drugs()
        return self.match(batch, self._encoded)

    def loss(self, batch: DrugBatch, targets: Tensor) -> Tensor:
        logits = self(batch)
        loss = accuracy_loss(logits, targets, self.config.margin_weight)
        if self.config.ddi_weight:
            probabilities = logits.sigmoid()
            beta = self.accuracy_share(self.interactions.rate(probabilities))
            loss = beta * loss + (1 - beta) * self.config.ddi_weight * self.interactions.penalty(
                probabilities
            )
        return loss.mean()
