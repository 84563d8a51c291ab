"""DSLAM: a deep state-space model with label-dependent attention (DOI 10.1007/s10796-024-10513-x).

It follows the paper where the authors' code departs from it: notes are pooled by label attention, not
averaged; the head is one layer; and the sample's gradient reaches the variance. It follows their code where
the paper is silent or loose: the history is the earlier posterior means, the heads give log-variances, and
the KL is weighted. Unlike either, the first state is zero rather than noise, so predictions repeat.
"""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from visitbench.core.context import Context
from visitbench.core.examples import Examples
from visitbench.core.explanation import WordWeights
from visitbench.core.notes import Notes
from visitbench.core.schema import Schema
from visitbench.layers.losses import base_rate_logits, bce
from visitbench.layers.packing import Packing
from visitbench.layers.pooling import MatchAttention, mean_pool
from visitbench.text.bert import Bert, BertConfig, bert_encoder
from visitbench.text.bert_network import OnBert
from visitbench.text.notes import NoteBatch, keep_scale
from visitbench_models.dslam_history import History


class DslamConfig(BertConfig, frozen=True):
    attention: Literal["label", "self"] = "label"
    gate_dropout: float = Field(0.5, ge=0, lt=1)
    kl_weight: float = Field(1e-4, ge=0)
    """The released code's. Eq. 4 implies 1."""
    kl_reduction: Literal["released", "sum", "mean"] = "released"
    """Over the state's dimensions. The released code sums at a first visit and averages at later ones."""


class Gaussian(NamedTuple):
    mean: Tensor
    log_variance: Tensor

    def sample(self) -> Tensor:
        return self.mean + torch.randn_like(self.mean) * (self.log_variance / 2).exp()  # Eq. 15

    def kl(self, prior: "Gaussian") -> Tensor:
        """KL(self ‖ prior) in each dimension."""
        log_ratio = self.log_variance - prior.log_variance
        return (log_ratio.expm1() - log_ratio + (self.mean - prior.mean) ** 2 / prior.log_variance.exp()) / 2


class Prior(nn.Module):
    """Eqs. 5-7: p(z_t | z_{t-1}), from one step of a bidirectional GRU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList([nn.GRUCell(width, width), nn.GRUCell(width, width)])
        self.fc1 = nn.Linear(width, width)
        self.fc2 = nn.Linear(width, width)

    def forward(self, previous: Tensor) -> Gaussian:
        forwards, backwards = (direction(previous) for direction in self.directions)
        state = (forwards + backwards) / 2
        return Gaussian(self.fc1(state), self.fc2(state))


class Posterior(nn.Module):
    """Eqs. 8 and 14: q(z_t | Z_{t-1}, x_t), one time step at a time for all patients."""

    def __init__(self, config: DslamConfig) -> None:
        super().__init__()
        width = config.width
        self.history = History(width)
        self.forget_gate = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.Dropout(config.gate_dropout), nn.Sigmoid()
        )
        self.fc5 = nn.Linear(2 * width, width)
        self.dropout = nn.Dropout(config.dropout)
        self.fc6 = nn.Linear(width, width)
        self.fc7 = nn.Linear(width, width)
        keep_scale(self.fc5.weight, gain=2)  # The gate starts half shut.
        keep_scale(self.fc6.weight)

    def forward(self, notes: Tensor, sizes: list[int]) -> Gaussian:
        """(visits, width), packed by time step, to the same."""
        summarise = self.history.start()
        means, combined = [notes.new_zeros(sizes[0], notes.shape[1])], []
        for note in notes.split(sizes):
            both = torch.cat([summarise(means[-1][: len(note)]), note], dim=1)
            combined.append(self.dropout(self.fc5(both * self.forget_gate(both))))
            means.append(self.fc6(combined[-1]))
        return Gaussian(torch.cat(means[1:]), self.fc7(torch.cat(combined)))


class Dslam(OnBert):
    config: DslamConfig
    encoder: Bert
    space = {"lr": (1e-5, 3e-5, 1e-4), "kl_weight": (1e-5, 1e-4, 1e-3, 1e-2), "dropout": (0.1, 0.3, 0.5)}

    def __init__(self, config: DslamConfig, schema: Schema) -> None:
        super().__init__(config, schema)
        self.encoder = bert_encoder(config)
        self.attention = MatchAttention(self.encoder.width, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.prior = Prior(config.width)
        self.posterior = Posterior(config)
        self.fc8 = nn.Linear(config.width, len(schema.labels))  # Eq. 16

    def attach(self, context: Context) -> None:
        super().attach(context)
        if self.config.attention == "label":
            self.descriptions = self.encoder.table(Notes.of(self.schema.descriptions).corpus, context)

    def prepare(self, train: Examples) -> None:
        super().prepare(train)
        self.fc8.bias.data.copy_(base_rate_logits(train))

    def label_vectors(self) -> Tensor | None:
        """Eq. 10: (descriptions, encoder width). Self-attention has none."""
        if self.config.attention == "self":
            return None
        return self.read(self.descriptions, np.arange(len(self.descriptions)), mean_pool)

    def infer(self, batch: NoteBatch) -> Gaussian:
        """The posterior at every visit."""
        attention = partial(self.attention, labels=self.label_vectors())
        notes = self.read(batch.table, batch.notes, attention)  # Eqs. 9 and 11-13
        return self.posterior(self.dropout(notes), batch.packing.sizes)

    def divergence(self, posterior: Gaussian, packing: Packing) -> Tensor:
        """(visits,): the KL from N(0, I) at a first visit, and from the prior at later ones."""
        patients, later = packing.sizes[0], self.prior(packing.before(posterior.mean))
        zeros = posterior.mean.new_zeros(patients, self.config.width)
        kl = posterior.kl(Gaussian(torch.cat([zeros, later.mean]), torch.cat([zeros, later.log_variance])))
        summed = {"released": patients, "sum": len(kl), "mean": 0}[self.config.kl_reduction]
        return torch.cat([kl[:summed].sum(dim=1), kl[summed:].mean(dim=1)])

    def forward(self, batch: NoteBatch) -> Tensor:
        return self.fc8(batch.labelled(self.infer(batch).mean))

    def loss(self, batch: NoteBatch, targets: Tensor) -> Tensor:
        """The negative ELBO of Eq. 4, from one sample."""
        posterior = self.infer(batch)
        likelihood = bce(self.fc8(batch.labelled(posterior.sample())), targets)  # Eq. 17
        divergence = batch.labelled(self.divergence(posterior, batch.packing))
        return batch.mean(likelihood + self.config.kl_weight * divergence)

    @torch.no_grad()
    def explain(self, examples: Examples) -> WordWeights:
        self.eval()
        attention = partial(self.attention.weights, labels=self.label_vectors())
        notes = examples.notes.take(examples.history[0])
        table = self.encoder.table(notes.corpus, self.context)
        tokens = (self.read(table, np.array([row]), attention)[0].cpu().numpy() for row in notes.rows)
        words, weights = zip(*map(self.encoder.words, notes, tokens), strict=True)
        return WordWeights(list(words), list(weights))
