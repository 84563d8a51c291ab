"""BERT as a token encoder: fine-tuned, or frozen with its token states computed once for all trials."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from platformdirs import user_cache_path
from pydantic import Field, TypeAdapter, model_validator
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from visitbench.core.context import Context
from visitbench.core.errors import InputError
from visitbench.core.files import write_text
from visitbench.core.notes import Corpus, Notes
from visitbench.core.ragged import Ragged, spans
from visitbench.layers.chunks import Budget, by_length, padded
from visitbench.layers.kernels import Dropout
from visitbench.layers.transfer import to_device
from visitbench.text.notes import NoteConfig, mixed_precision, uses_bf16
from visitbench.text.pretrained import Pretrained, find_encoder, unusable
from visitbench.text.tokens import (
    TokenEncoder,
    TokenLinear,
    shared_name,
    shared_table,
    shared_tokens,
)

# cuDNN's attention plans afresh for every new shape, and chunks seldom repeat one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_FROZEN_RATE = 1e-3
_NOTES_AT_ONCE = 64
QUICKER_LAYERS = {nn.Linear: TokenLinear, nn.Dropout: Dropout}
"""Subclasses with the same weights and mathematics, which an encoder's own layers are turned into."""


class BertConfig(NoteConfig, frozen=True):
    lr: float = Field(1e-5, gt=0)
    encoder: str = Field("emilyalsentzer/Bio_ClinicalBERT", min_length=1)
    """A name on the Hugging Face hub, or a folder."""
    frozen: bool = False
    """Leave the encoder as it was pretrained. The paper fine-tunes it."""

    @model_validator(mode="before")
    @classmethod
    def _rate_when_frozen(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Only new layers train then, and they need far more than a rate for fine-tuning."""
        frozen = TypeAdapter(bool).validate_python(values.get("frozen", cls.model_fields["frozen"].default))
        return {"lr": _FROZEN_RATE, **values} if frozen else values


class Bert(TokenEncoder):
    """What the fine-tuned and the frozen encoder share: files and tokens. Text is lower-cased.

    A note beyond the encoder's positions is read in windows, end to end, each with its own special tokens.
    """

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.pretrained, self.max_tokens = find_encoder(config.encoder), config.max_tokens
        self.width = self.pretrained.width

    def table(self, corpus: Corpus, context: Context) -> Ragged:
        name = self._name("tokens", corpus)
        return shared_tokens(
            context, name, corpus, lambda texts: map(self._in_windows, self._tokenise(texts)["input_ids"])
        )

    def words(self, text: str, weights: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The whole words that were read, each with the summed weight of its pieces."""
        owners = self._in_windows(self._tokenise([text]).word_ids())
        totals: dict[int, float] = {}
        for word, weight in zip(owners, weights, strict=True):
            if word is not None:
                totals[word] = totals.get(word, 0.0) + weight
        # The uncut text gives the end of a word that the token limit falls inside.
        lowered = text.lower()
        uncut = _tokenizer(self.pretrained)(lowered, verbose=False)
        return [lowered[slice(*uncut.word_to_chars(word))] for word in totals], np.array([*totals.values()])

    def save(self, folder: Path) -> None:
        (folder / "encoder.txt").write_text(self.pretrained.revision, encoding="utf-8")

    def load(self, folder: Path) -> None:
        if (folder / "encoder.txt").read_text(encoding="utf-8") != self.pretrained.revision:
            raise InputError(
                f"The encoder '{self.pretrained.name}' has changed since this model was trained."
            )

    def _tokenise(self, texts: list[str]) -> Any:
        lowered = [text.lower() for text in texts]
        further_windows = (self.max_tokens - 1) // self.pretrained.positions
        return _tokenizer(self.pretrained)(
            lowered, truncation=True, max_length=self.max_tokens - 2 * further_windows
        )

    def _in_windows(self, tokens: list[Any]) -> list[Any]:
        (first, *content, last), room = tokens, self.pretrained.positions - 2
        windows = (
            [first, *content[start : start + room], last] for start in range(0, len(content) or 1, room)
        )
        return list(chain.from_iterable(windows))

    def _name(self, kind: str, corpus: Corpus) -> str:
        return shared_name(
            kind,
            FrozenBert,
            ("transformers", "tokenizers"),
            corpus.digest,
            self.pretrained.revision,
            self.max_tokens,
        )


class TunedBert(Bert):
    def __init__(self, config: BertConfig) -> None:
        super().__init__(config)
        self.bert = _model(self.pretrained)
        self.activation_bytes = 128 * self.pretrained.layers * self.width
        self.bert.get_input_embeddings().weight.register_post_accumulate_grad_hook(_densify)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        # On a CPU, a dense gradient of the whole vocabulary for every chunk costs as much as a short note.
        self.bert.get_input_embeddings().sparse = values.is_cpu
        return _token_states(self.bert, values, mask, self.pretrained.positions)


class FrozenBert(Bert):
    """It holds no weights: whichever trial first needs a corpus's states loads them for that long.

    All notes' states share a mean several times their spread, which hides what tells notes apart. So they are
    standardised on the training notes: as tokens, or as note means for a network that only averages them.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, config: BertConfig, averaged: bool) -> None:
        super().__init__(config)
        self.averaged = averaged
        self.register_buffer("centre", torch.zeros(self.width))
        self.register_buffer("spread", torch.ones(self.width))

    def prepare(self, train: Notes, context: Context) -> None:
        table = self.table(train.corpus, context)
        count = 0
        moments = np.zeros((2, self.width))
        for start in range(0, len(train), _NOTES_AT_ONCE):
            notes = [table[row].astype(np.float32) for row in train.rows[start : start + _NOTES_AT_ONCE]]
            states = (
                np.stack([note.mean(axis=0) for note in notes]) if self.averaged else np.concatenate(notes)
            )
            count += len(states)
            moments += [states.sum(axis=0, dtype=np.float64), np.square(states).sum(axis=0, dtype=np.float64)]
        mean, square = torch.from_numpy(moments / count)
        spread = (square - mean**2).clamp(min=0).sqrt()
        self.centre.copy_(mean)
        self.spread.copy_(spread.where(spread > 1e-3, 1))

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        return values.to(torch.float32, copy=True).sub_(self.centre).div_(self.spread)

    def table(self, corpus: Corpus, context: Context) -> Ragged:
        device = torch.device(context.device)
        name = self._name("states-bf16" if uses_bf16(device) else "states", corpus)
        return shared_table(context, name, lambda folder: self._write_states(folder, corpus, context))

    @torch.no_grad()
    def _write_states(self, folder: Path, corpus: Corpus, context: Context) -> None:
        device, tokens = torch.device(context.device), super().table(corpus, context)
        shape = (len(tokens.values), self.width)
        # Writing a mapped file on a full disk kills the process without a message.
        if (needed := 2 * shape[0] * shape[1]) > shutil.disk_usage(folder).free:
            raise InputError(f"The frozen encoder's states need {needed / 1e9:.2g} GB of free disk in --out.")
        bert, lengths = _model(self.pretrained).to(device).eval(), tokens.lengths
        np.save(folder / "offsets.npy", tokens.offsets)
        stored = np.lib.format.open_memmap(folder / "values.npy", "w+", np.float16, shape)
        for rows in by_length(lengths, Budget.of(device, context.parts, 64 * self.width)):
            ids, mask = padded(tokens, rows)
            with mixed_precision(device):
                states = _token_states(
                    bert, to_device(ids, device), to_device(mask, device), self.pretrained.positions
                )
            stored[spans(tokens.offsets[rows], lengths[rows])] = states.half().cpu().numpy()[mask]
        stored.flush()


def bert_encoder(config: BertConfig, averaged: bool = False) -> Bert:
    return FrozenBert(config, averaged) if config.frozen else TunedBert(config)


def load_libraries(config: BertConfig) -> None:
    """transformers loads its parts on first use. A frozen encoder's shared work is untimed anyway."""
    if not config.frozen:
        with _loading(encoder := find_encoder(config.encoder)) as transformers:
            transformers.MODEL_MAPPING[type(transformers.AutoConfig.from_pretrained(encoder.folder))]


@cache
def check_encoder(encoder: Pretrained) -> None:
    """Load it once, so that files that cannot be used are refused before any trial starts."""
    passed = (
        user_cache_path("visitbench")
        / "encoders"
        / shared_name("loads", _model, ("torch", "transformers"), encoder.revision)
    )
    if not passed.exists():
        _tokenizer(encoder)
        _model(encoder)
        with suppress(OSError):
            write_text(passed, "")


def _densify(parameter: Tensor) -> None:
    if parameter.grad is not None and parameter.grad.is_sparse:
        parameter.grad = parameter.grad.to_dense()


def _token_states(bert: Any, ids: Tensor, mask: Tensor, positions: int) -> Tensor:
    if ids.shape[1] <= positions:
        return _window_states(bert, ids, mask)
    states = []
    for window, real in zip(ids.split(positions, dim=1), mask.split(positions, dim=1), strict=True):
        real = real.clone()
        real[:, 0] = True  # A window of padding alone would give NaN.
        # One window's activations are kept at a time, however long the note.
        states.append(checkpoint(_window_states, bert, window, real, use_reentrant=False))
    return torch.cat(states, dim=1)


def _window_states(bert: Any, ids: Tensor, mask: Tensor) -> Tensor:
    if bert.config.model_type == "bert":
        # transformers takes a 4-D mask as it is; it reads a 2-D one's values, which waits for the GPU.
        mask = mask[:, None, None, :]
    with sdpa_kernel(_ATTENTION):
        return bert(input_ids=ids.long(), attention_mask=mask).last_hidden_state


@contextmanager
def _loading(encoder: Pretrained) -> Iterator[Any]:
    """Yield transformers, silenced, and leave the random generator as it was."""
    import transformers
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield transformers
    except Exception as error:
        raise unusable(
            encoder.name, f"transformers cannot load its files ({type(error).__name__})"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@cache
def _tokenizer(encoder: Pretrained) -> Any:
    with _loading(encoder) as transformers:
        return transformers.AutoTokenizer.from_pretrained(encoder.folder, trust_remote_code=False)


def _model(encoder: Pretrained) -> Any:
    with _loading(encoder) as transformers:
        model, report = transformers.AutoModel.from_pretrained(
            encoder.folder,
            dtype=torch.float32,
            attn_implementation="sdpa" if encoder.kind == "bert" else None,
            output_loading_info=True,
            trust_remote_code=False,
            use_kernels=False,  # Otherwise, on a GPU, transformers fetches compiled layers from the hub.
        )
    if any(not key.startswith("pooler.") for key in report["missing_keys"]):
        raise unusable(encoder.name, "its weights do not cover the model that its config.json describes")
    if hasattr(model, "pooler"):
        model.pooler = None
    for module in model.modules():
        module.__class__ = QUICKER_LAYERS.get(type(module), type(module))
    return model
