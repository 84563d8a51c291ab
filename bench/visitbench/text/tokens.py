"""Token encoders, and the tables of tokens that trials share through the cache."""

from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from visitbench.core.code import code_digest
from visitbench.core.context import Context
from visitbench.core.fingerprints import digest_of
from visitbench.core.loading import reference_to
from visitbench.core.notes import Corpus, Notes
from visitbench.core.ragged import Ragged
from visitbench.layers import kernels


class TokenEncoder(nn.Module):
    """Gives a state for each token. `table` is the part that training cannot change; `forward` the rest."""

    width: int
    activation_bytes = 0
    """About what `forward` keeps of each token for the backward pass."""

    def table(self, corpus: Corpus, context: Context) -> Ragged:
        """Each text's token IDs, or its token states if they are fixed. No row is empty."""
        raise NotImplementedError

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        """Padded rows of the table to (texts, tokens, width). The padding's states mean nothing."""
        return values.float()

    def prepare(self, train: Notes, context: Context) -> None:
        """Learn from the training notes, before the first epoch."""

    def save(self, folder: Path) -> None:
        """Write what is not in the state dict."""

    def load(self, folder: Path) -> None:
        """Take the place of `prepare`."""


class TokenLinear(nn.Linear):
    """The CPU's quicker linear layer, for (texts, tokens, width)."""

    def forward(self, inputs: Tensor) -> Tensor:
        return kernels.linear(inputs.flatten(0, -2), self.weight, self.bias).unflatten(0, inputs.shape[:-1])


def shared_name(kind: str, maker: object, libraries: Sequence[str], *deciding: str | int) -> str:
    """A name for `Context.shared` that covers these values, the code of their maker and its libraries."""
    code = code_digest(reference_to(maker))
    return f"{kind}-{digest_of([code, [version(library) for library in libraries], deciding])}"


def shared_table(context: Context, name: str, build: Callable[[Path], None]) -> Ragged:
    """Map the `offsets.npy` and `values.npy` that `build` writes, once for all trials."""
    folder = context.shared(name, build)
    return Ragged(np.load(folder / "offsets.npy"), np.asarray(np.load(folder / "values.npy", mmap_mode="r")))


def write_table(folder: Path, table: Ragged) -> None:
    np.save(folder / "offsets.npy", table.offsets)
    np.save(folder / "values.npy", table.values)


def shared_tokens(
    context: Context, name: str, corpus: Corpus, tokenise: Callable[[list[str]], Iterable[Sequence[int]]]
) -> Ragged:
    """Each text's token IDs. `tokenise` gets a thousand texts at a time, and only if they are not cached."""

    def build(folder: Path) -> None:
        starts = range(0, len(corpus.texts), 1000)
        parts = [Ragged.from_lists(tokenise(corpus.texts[at : at + 1000].to_pylist())) for at in starts]
        write_table(folder, Ragged.joined(parts))

    return shared_table(context, name, build)
