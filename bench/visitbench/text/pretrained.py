"""A pretrained encoder's files: found, fetched and identified without importing transformers."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path
from pydantic import TypeAdapter

from visitbench.core.errors import InputError
from visitbench.core.files import write_text
from visitbench.core.fingerprints import Stamp, digest_of

_CONFIG = "config.json"
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model")
_TEXT_FILES = (
    _CONFIG,
    *_VOCABULARIES,
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
# These number their positions from just after the padding token's ID.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "longformer", "mpnet")
_REMEMBERED_BYTES = 50_000_000


@dataclass(frozen=True)
class Pretrained:
    name: str
    folder: Path
    revision: str
    """A digest of the files' content, wherever they are."""
    kind: str
    """Its `model_type`."""
    width: int
    layers: int
    positions: int
    weight_bytes: int


def unusable(name: str, cause: str) -> InputError:
    return InputError(
        f"Cannot use the encoder '{name}': {cause}. Name another with --set encoder=NAME_OR_FOLDER."
    )


def find_encoder(name: str) -> Pretrained:
    """The encoder in this folder, or of this name on the Hugging Face hub. Cached files need no network."""
    folder = Path(name).expanduser()
    return _describe(name, folder.resolve() if folder.is_dir() else _from_hub(name))


def _missing(folder: Path) -> list[str]:
    needs = {_CONFIG: (_CONFIG,), "tokenizer vocabulary": _VOCABULARIES, " or ".join(_WEIGHTS): _WEIGHTS}
    return [need for need, files in needs.items() if not any((folder / file).is_file() for file in files)]


@cache
def _from_hub(name: str) -> Path:
    import huggingface_hub as hub

    try:
        cached = hub.try_to_load_from_cache(name, _CONFIG)
    except ValueError as error:
        raise unusable(name, "it is neither a folder nor a name on the Hugging Face hub") from error
    if isinstance(cached, str) and not _missing(Path(cached).parent):
        return Path(cached).parent
    try:
        # Weights come last, so that an interrupted download never passes for a whole one.
        for files in (_TEXT_FILES, *([weights] for weights in _WEIGHTS)):
            folder = Path(hub.snapshot_download(name, allow_patterns=list(files)))
            if files is not _TEXT_FILES and (folder / files[0]).is_file():
                break
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        cause = (
            f"it is not a folder, and fetching it from the Hugging Face hub failed ({type(error).__name__})"
        )
        raise unusable(name, cause) from error
    return folder


@cache
def _describe(name: str, folder: Path) -> Pretrained:
    if missing := _missing(folder):
        raise unusable(name, f"it has no {missing[0]}")
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
        kind = config["model_type"]
        width = config.get("hidden_size") or config["dim"]
        layers = config.get("num_hidden_layers") or config["n_layers"]
        positions = config["max_position_embeddings"]
    except (ValueError, KeyError, AttributeError) as error:
        raise unusable(name, f"its {_CONFIG} does not describe an encoder like BERT") from error
    if kind in _OFFSET_POSITIONS:
        positions -= config.get("pad_token_id", 1) + 1
    weights = next(folder / file for file in _WEIGHTS if (folder / file).is_file())
    files = [weights, *(folder / file for file in _TEXT_FILES if (folder / file).is_file())]
    revision = sha256(repr([(file.name, _digest(file)) for file in files]).encode()).hexdigest()[:32]
    return Pretrained(name, folder, revision, kind, width, layers, positions, weights.stat().st_size)


def _digest(file: Path) -> str:
    """A large file's stamp is remembered in the user's cache, so that it is hashed only when it changes."""
    memo = user_cache_path("visitbench") / "encoders" / f"{digest_of(str(file.resolve()))}.json"
    with suppress(OSError, ValueError):
        if (known := TypeAdapter(Stamp).validate_json(memo.read_bytes())).untouched(file):
            return known.digest
    stamp = Stamp.of(file)
    if stamp.size >= _REMEMBERED_BYTES:
        with suppress(OSError):
            write_text(memo, json.dumps(stamp))
    return stamp.digest
