"""The DSLAM paper's ten neural baselines. Each is a token encoder, a pooling and a visit model.

The paper gives each one line, so the constructions are ours: see `poolings` and `visits`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field
from torch import Tensor, nn

from visitbench.core.examples import Examples
from visitbench.core.model import Footprint, Space, without
from visitbench.core.schema import Schema
from visitbench.layers.chunks import Budget
from visitbench.layers.losses import base_rate_logits
from visitbench.text.bert import BertConfig, bert_encoder
from visitbench.text.bert_network import OnBert
from visitbench.text.notes import NoteBatch, NoteConfig, NoteNetwork, keep_scale, note_footprint
from visitbench.text.tokens import TokenEncoder
from visitbench_baselines.notes.poolings import Mean, PerLabel, SelfAttention
from visitbench_baselines.notes.visits import Dipole, ForwardGru, PrefixRetain
from visitbench_baselines.notes.word2vec import MeanVectors, Word2vecConfig, WordEmbedding, vector_bytes

_VISIT_MODELS: Mapping[str, Callable[[int], nn.Module]] = {
    "gru": ForwardGru,
    "retain": PrefixRetain,
    "dipole": Dipole,
}
_TYPICAL_VOCABULARY = 20_000


class ComposedConfig(NoteConfig, frozen=True):
    pooling: Literal["label", "self", "mean"] = "label"
    visits: Literal["none", "gru", "retain", "dipole"] = "none"
    kernel: int = Field(10, ge=1)
    """The tokens that CAML's convolution spans. It has `width` filters."""


class _Composed(NoteNetwork):
    config: ComposedConfig

    def __init__(self, config: ComposedConfig, schema: Schema, encoder: TokenEncoder) -> None:
        super().__init__(config, schema)
        self.encoder, self.dropout = encoder, nn.Dropout(config.dropout)
        self.pooling = pooling = _pooling(config, encoder.width, len(schema.labels))
        if config.visits != "none":
            self.embed = nn.Linear(pooling.count * pooling.width, config.width)
            self.visits = _VISIT_MODELS[config.visits](config.width)
        if config.visits in ("gru", "dipole"):  # RETAIN's visits reach its output without passing a GRU.
            inputs = [weight for name, weight in self.visits.named_parameters() if "weight_ih" in name]
            keep_scale(self.embed.weight, *inputs)
        self.head = nn.Linear(pooling.width if config.visits == "none" else config.width, len(schema.labels))

    @classmethod
    def searched(cls, config: Any, schema: Schema) -> Space:
        linear = config.pooling == "mean" and config.visits == "none"
        return without(cls.space, ["width"] if linear else [])

    def prepare(self, train: Examples) -> None:
        super().prepare(train)
        self.head.bias.data.copy_(base_rate_logits(train))

    def forward(self, batch: NoteBatch) -> Tensor:
        notes = self.dropout(self.read(batch.table, batch.notes, self.pooling))  # (visits, count, width)
        if self.config.visits == "none":
            # Where each label has a vector of the note, its classifier reads only that one.
            return (batch.labelled(notes) * self.head.weight).sum(dim=2) + self.head.bias
        budget = Budget.of(self.device, self.parts, bytes_each=160 * self.config.width)
        return self.head(self.dropout(self.visits(self.embed(notes.flatten(1)), batch, budget)))


def _pooling(config: ComposedConfig, inputs: int, labels: int) -> PerLabel | SelfAttention | Mean:
    if config.pooling == "label":
        return PerLabel(inputs, config.width, config.kernel, labels)
    return SelfAttention(inputs, config.width, config.kernel) if config.pooling == "self" else Mean(inputs)


class Word2vecNetworkConfig(ComposedConfig, Word2vecConfig, frozen=True):
    lr: float = Field(1e-3, gt=0)
    """The paper's 1e-5 suits a pretrained encoder, not a network that starts from nothing."""


class Word2vecNetwork(_Composed):
    config: Word2vecNetworkConfig
    space = {"lr": (1e-4, 3e-4, 1e-3, 3e-3), "width": (64, 128, 384), "dropout": (0.1, 0.3, 0.5)}

    def __init__(self, config: Word2vecNetworkConfig, schema: Schema) -> None:
        super().__init__(config, schema, (MeanVectors if config.pooling == "mean" else WordEmbedding)(config))

    @classmethod
    def footprint(cls, config: Word2vecNetworkConfig) -> Footprint:
        convolved = 0 if config.pooling == "mean" else config.kernel * config.vector_size
        own = note_footprint(config, weights_per_token=(convolved + 1) * config.width)
        return replace(own, weight_bytes=own.weight_bytes + 8 * _TYPICAL_VOCABULARY * config.vector_size)

    @classmethod
    def stored_bytes(cls, config: Word2vecNetworkConfig, cohort: Examples) -> int:
        copies = 1 if config.pooling == "mean" else 2  # The second is the trained embedding.
        return super().stored_bytes(config, cohort) + copies * vector_bytes(config, cohort.notes)


class BertNetworkConfig(BertConfig, ComposedConfig, frozen=True):
    pass


class BertNetwork(OnBert, _Composed):
    config: BertNetworkConfig
    space = {"lr": (1e-5, 3e-5, 1e-4), "width": (128, 384), "dropout": (0.1, 0.3, 0.5)}

    def __init__(self, config: BertNetworkConfig, schema: Schema) -> None:
        super().__init__(config, schema, bert_encoder(config, averaged=config.pooling == "mean"))
