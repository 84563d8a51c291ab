"""Times one of our networks, or the padded ARCI of the tests, in a process of its own."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from tests.speed.timing import BATCH, WIDTH, Timing, peak_bytes, sampled, seconds_of
from tests.speed.workloads import build
from visitbench.core.context import Context
from visitbench.core.model import create, load_model_class
from visitbench.evaluation.metrics import Scored, terms_of
from visitbench.evaluation.objectives import OBJECTIVES
from visitbench.planning.catalog import MODELS
from visitbench.training import loop
from visitbench.training.multi_hot import MultiHot

PADDED_ARCI = "padded-arci"
_COUNTED_BATCHES = 4
_TIMED = "prauc f1 jaccard ddi hit@1 hit@3 hit@5 ndcg@1 ndcg@3 ndcg@5".split()  # noqa: SIM905


def per_example_metrics(truth, scores):
    """PRAUC, F1 and Jaccard by scikit-learn, as PyHealth and ARCI's authors compute them."""
    from sklearn.metrics import average_precision_score, f1_score, jaccard_score

    overlaps = (
        score(truth, scores > 0.5, average="samples", zero_division=0) for score in (f1_score, jaccard_score)
    )
    return average_precision_score(truth, scores, average="samples"), *overlaps


def _flops_per_example(train):
    from torch.utils.flop_counter import FlopCounterMode

    # The counter knows torch's own products only.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        train(_COUNTED_BATCHES * BATCH)
    return counter.get_total_flops() / (_COUNTED_BATCHES * BATCH)


def _measure(model_id, workload, budget, device, scale):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # As in a trial.
    padded, (training, test) = model_id == PADDED_ARCI, build(workload, scale)
    model_class = load_model_class("tests.plain.arci:PlainArci" if padded else MODELS[model_id].reference)
    config = model_class.config_class()(width=WIDTH, batch_size=BATCH)
    torch.optim.Adam([torch.zeros(1)])  # The first optimizer imports much of torch.

    start = perf_counter()
    model = create(model_class, config, training.schema, seed=0)
    model.attach(Context(0, Path(), device=device))
    model.prepare(training)
    batcher, optimizer = model.batcher(training), model.optimizer()
    targets = MultiHot(training.targets, len(training.schema.labels), torch.device(device))
    set_up, rng = perf_counter() - start, np.random.default_rng(0)

    def train(count):
        loop.train_epoch(model, batcher, targets, optimizer, rng.permutation(len(training))[:count])

    def our_test_pass():
        metrics = [m for m in OBJECTIVES["sets"].standard(test.schema) if m.name in _TIMED]
        terms = terms_of(metrics, [Scored(test, model.predict(test), 0.5, "clean")])
        return [metric.score(terms[metric.name]) for metric in metrics]

    def padded_test_pass(count):
        pieces = [test.take(rows) for rows in np.split(np.arange(count), range(BATCH, count, BATCH))]
        per_example_metrics(test.truth()[:count], np.concatenate([model.predict(piece) for piece in pieces]))

    epoch, timed, batches = sampled(train, len(training), budget, device)
    if padded:
        test_pass = sampled(padded_test_pass, len(test), budget / 2, device)[0]
    else:
        our_test_pass()
        test_pass = seconds_of(our_test_pass, device)
    peak = peak_bytes(device)
    flops = 0.0 if padded else _flops_per_example(train) * len(training)
    return Timing(set_up, epoch, test_pass, timed, batches, peak, flops)


def measure(model_id: str, workload: str, budget: float, device: str = "cpu", scale: int = 1) -> Timing:
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, model_id, workload, budget, device, scale).result()
