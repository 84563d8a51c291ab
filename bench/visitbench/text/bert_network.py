"""What the planner asks of every network on a BERT encoder."""

import numpy as np

from visitbench.core.examples import Examples
from visitbench.core.model import Footprint, Space
from visitbench.core.schema import Schema
from visitbench.text.bert import BertConfig, check_encoder, load_libraries
from visitbench.text.notes import NoteNetwork, note_footprint
from visitbench.text.pretrained import find_encoder

_FROZEN_RATES = (1e-4, 3e-4, 1e-3, 3e-3)
_BYTES_A_TOKEN = 4


class OnBert(NoteNetwork):
    @classmethod
    def warm_up(cls, config: BertConfig) -> None:
        super().warm_up(config)
        load_libraries(config)

    @classmethod
    def searched(cls, config: BertConfig, schema: Schema) -> Space:
        space = super().searched(config, schema)
        return {**space, "lr": _FROZEN_RATES} if config.frozen else space

    @classmethod
    def footprint(cls, config: BertConfig) -> Footprint:
        """Fetches the encoder if need be, and raises `InputError` if it cannot be had."""
        encoder = find_encoder(config.encoder)
        check_encoder(encoder)
        head = note_footprint(config, weights_per_token=10 * encoder.width * config.width)
        tuned = note_footprint(config, weights_per_token=12 * encoder.layers * encoder.width**2)
        return Footprint(
            cost=head.cost + (0 if config.frozen else tuned.cost),
            heavy=True,
            weight_bytes=head.weight_bytes + (0 if config.frozen else encoder.weight_bytes),
            revision=encoder.revision,
        )

    @classmethod
    def stored_bytes(cls, config: BertConfig, cohort: Examples) -> int:
        """The frozen form is measured, since building it loads no encoder."""
        head = super().stored_bytes(config.model_copy(update={"frozen": True}), cohort)
        return head + (0 if config.frozen else find_encoder(config.encoder).weight_bytes)

    @classmethod
    def cached_bytes(cls, config: BertConfig, cohort: Examples) -> dict[str, int]:
        """A frozen encoder's token states, at two bytes a number."""
        if not config.frozen:
            return {}
        tokens = np.minimum(cohort.notes.lengths // _BYTES_A_TOKEN + 2, config.max_tokens).sum()
        size = 2 * find_encoder(config.encoder).width * int(tokens)
        return {f"states of {config.max_tokens} tokens by {config.encoder}": size}
