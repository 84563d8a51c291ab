"""How fast the notes models train: `python -m tests.speed.notes [--device cuda] [--encoder NAME]`.

1. DSLAM against the plain version in `tests/plain/dslam.py`, which reads one padded note at a time.
2. A sweep of the eight BERT models with a frozen encoder: token states shared, or encoded in every step.

Each measurement has a process of its own, so that its peak memory is its own. On the CPU it has one thread,
and seconds are CPU time. On a GPU the plain version stays in float32.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

from tests.speed.timing import peak_bytes, seconds_of
from visitbench.core.context import Context
from visitbench.core.errors import InputError
from visitbench.core.examples import Examples
from visitbench.core.model import create, load_model_class
from visitbench.core.notes import Notes
from visitbench.core.ragged import Ragged
from visitbench.core.schema import Schema
from visitbench.evaluation.choosing import macro_auc
from visitbench.planning.catalog import MODELS
from visitbench.text import bert
from visitbench.text.pretrained import find_encoder
from visitbench.training import loop
from visitbench.training.multi_hot import MultiHot

BERT_MODELS = [name for name in MODELS if name.endswith("-bert") or name.startswith("dslam")]
WORDS = "the patient was admitted with chest pain and fever then treated for heart failure before going home"
# Each of those words is one token.
LENGTHS = {
    "30 to 300 tokens": lambda rng, count: rng.integers(30, 301, count),
    "all 300 tokens": lambda rng, count: np.full(count, 300),
}


def invented(visits, lengths):
    """Patients with these numbers of visits, and the paper's 3 labels and 25 descriptions."""
    rng, words = np.random.default_rng(0), WORDS.split()
    descriptions = tuple(" ".join(rng.choice(words, rng.integers(2, 9))) for _ in range(25))
    schema = Schema(
        objective="labels", streams={"notes": ()}, labels=("a", "b", "c"), descriptions=descriptions
    )
    patients = np.repeat(np.arange(len(visits)), visits)
    firsts = (np.cumsum(visits) - visits)[patients]
    history = Ragged.from_lists(range(first, row + 1) for row, first in enumerate(firsts))
    texts = [" ".join(rng.choice(words, length - 2)) for length in LENGTHS[lengths](rng, len(patients))]
    targets = Ragged.from_multi_hot(rng.random((len(patients), 3)) < 0.5)
    return Examples(
        schema,
        patients,
        history,
        np.zeros(len(texts)),
        Ragged.empty(len(texts)),
        targets,
        notes=Notes.of(texts),
    )


def like_mimic(patients):
    """At least two visits, and the paper's 2.61 on average."""
    return 1 + np.random.default_rng(0).geometric(1 / 1.61, patients)


def build(name, schema, options, **settings):
    entry = MODELS[name]
    model_class = load_model_class(entry.reference)
    config = model_class.config_class()(
        **entry.fixed, encoder=options.encoder, width=options.width, **settings
    )
    return create(model_class, config, schema, seed=0)


def dslam_epoch(options, cache, visits, lengths, plain, epochs):
    """The median seconds of an epoch. Both sides tokenise beforehand and encode the labels once a step."""
    examples = invented(visits, lengths)
    model = build("dslam", examples.schema, options)
    model.attach(Context(0, cache, device=options.device))
    if plain:
        from tests.plain.dslam import PlainDslam

        model = PlainDslam(model).train()
        patients, size = model.patients(examples), model.config.batch_size
        optimizer = torch.optim.Adam(model.parameters(), lr=model.config.lr)

        def epoch():
            for start in range(0, len(patients), size):
                optimizer.zero_grad()
                model.loss(patients[start : start + size]).backward()
                optimizer.step()
    else:
        batcher, optimizer = model.batcher(examples), model.optimizer()
        targets = MultiHot(examples.targets, 3, model.device)

        def epoch():
            loop.train_epoch(model, batcher, targets, optimizer, np.arange(len(batcher)))

    return median(seconds_of(epoch, options.device) for _ in range(epochs))


class AfreshBert(bert.TunedBert):
    """A frozen encoder without the cache: batched by length, with no gradients and no dropout."""

    def __init__(self, config, averaged):
        super().__init__(config)
        self.activation_bytes = 0
        self.requires_grad_(False).eval()

    def train(self, mode=True):
        return super().train(False)


def sweep(options, cache, encoding):
    """Seconds to train, validate and test every BERT model, from an empty cache."""
    examples = invented(like_mimic(options.patients), "30 to 300 tokens")
    share = examples.patients / options.patients
    train, valid, test = (
        examples.take(np.flatnonzero((low <= share) & (share < high)))
        for low, high in ((0, 0.72), (0.72, 0.8), (0.8, 1))
    )

    def trials():
        for name in BERT_MODELS:
            settings = {"frozen": True, "epochs": options.epochs, "patience": options.epochs}
            model = build(name, examples.schema, options, **settings)
            model.fit(train, valid, Context(0, cache, macro_auc, options.device))
            model.predict(test)

    build("dslam", examples.schema, options).optimizer()  # Imports are not timed.
    with ExitStack() as changes:
        if encoding != "once":
            changes.enter_context(patch.object(bert, "FrozenBert", AfreshBert))
        if encoding == "afresh, stock layers":
            changes.enter_context(patch.dict(bert.QUICKER_LAYERS, clear=True))
        return seconds_of(trials, options.device)


def _measured(function, options, arguments):
    with TemporaryDirectory() as cache:
        return function(options, Path(cache), *arguments), peak_bytes(options.device) / 1e6


def measure(function, options, *arguments):
    """Seconds and peak megabytes, in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, function, options, arguments).result()


def compare(title, other, ours):
    figures = "".join(f"{seconds:9.2f} s{megabytes:7.0f} MB" for seconds, megabytes in (other, ours))
    print(f"  {title:<38}{figures}{other[0] / ours[0]:7.1f}x", flush=True)


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--encoder", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--width", type=int, help="default: half of the encoder's, as in the paper")
    parser.add_argument("--patients", type=int, default=40)
    parser.add_argument("--epochs", type=int, default=10, help="of each trial in the sweep")
    options = parser.parse_args()
    try:
        encoder = find_encoder(options.encoder)
    except InputError as error:
        parser.error(str(error))
    options.width = options.width or encoder.width // 2
    # The plain version keeps every note's activations, so a large encoder gets shorter long histories.
    memory = 8e9 if options.device == "cpu" else torch.cuda.get_device_properties(options.device).total_memory
    options.long = int(np.clip(memory / 2 // (2 * 300 * 128 * encoder.layers * encoder.width), 1, 105))
    return options


def main():
    options = parse()
    if options.device == "cpu":
        os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    visits = like_mimic(options.patients)
    print(f"{options.encoder} on {options.device}, width {options.width}, batches of 8 patients")
    print(f"{len(visits)} invented patients with {visits.sum()} notes; seconds and peak memory\n")

    print(f"{'An epoch of DSLAM, fine-tuned':<40}{'plain':>21}{'ours':>21}")
    for title, counts, lengths, epochs in (
        ("notes of 30 to 300 tokens", visits, "30 to 300 tokens", 5),
        ("every note fills 300 tokens", visits, "all 300 tokens", 3),
        (f"2 patients, {options.long} full notes each", [options.long] * 2, "all 300 tokens", 1),
    ):
        sides = (measure(dslam_epoch, options, counts, lengths, plain, epochs) for plain in (True, False))
        compare(title, *sides)

    heading = f"{len(BERT_MODELS)} frozen models, {options.epochs} epochs each"
    print(f"{heading:<40}{'afresh':>21}{'shared states':>21}")
    shared = measure(sweep, options, "once")
    stock = measure(sweep, options, "afresh, stock layers")
    compare("afresh with transformers' layers", stock, shared)
    if options.device == "cpu":
        compare("afresh with our quicker CPU layers", measure(sweep, options, "afresh"), shared)


if __name__ == "__main__":
    main()
