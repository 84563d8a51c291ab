"""The one training loop: early stopping, the best epoch on validation, checkpoints and several workers."""

from __future__ import annotations

import math
from dataclasses import astuple
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, distributed

from visitbench.core.context import Context, Epoch, Paused
from visitbench.core.errors import TrialError
from visitbench.core.examples import Examples
from visitbench.core.model import seed_everything
from visitbench.training.checkpoint import checkpoint_bytes, read_checkpoint, write_checkpoint
from visitbench.training.config import NetworkConfig
from visitbench.training.multi_hot import MultiHot
from visitbench.training.protocols import Batcher, Trainable

_DISK_BYTES_A_SECOND, _WRITING_SHARE = 100e6, 0.04


def fit(network: Trainable, train: Examples, valid: Examples, context: Context) -> None:
    """Train, and leave the network as it was after its best epoch. Ties go to the earlier one."""
    assert context.score is not None
    config, (rank, _) = network.config, _place()
    batcher = network.batcher(train)
    valid_batcher = network.batcher(valid.without_targets())
    targets = MultiHot(train.known_targets, len(train.schema.labels), network.device)
    valid_truth = valid.truth()
    optimizer = network.optimizer()
    progress = read_checkpoint(context.checkpoint, network, optimizer)
    context.adjustments.append(progress.seconds)
    saved_at, writing = perf_counter(), checkpoint_bytes(network) / _DISK_BYTES_A_SECOND

    def save() -> None:
        nonlocal saved_at, writing
        start = perf_counter()
        if context.checkpoint and rank == 0:
            progress.seconds += start - saved_at
            write_checkpoint(context.checkpoint, progress, network, optimizer)
        saved_at = perf_counter()
        writing = max(writing, saved_at - start)

    patience = _patience(config, len(batcher))
    while len(progress.curve) < config.epochs and progress.epochs_since_best() < patience:
        if context.pause_after is not None and len(progress.curve) >= context.pause_after:
            save()
            context.curve.extend(Epoch(*point) for point in progress.curve)
            raise Paused
        # Seeding each epoch afresh makes a resumed trial identical to an uninterrupted one.
        network.epoch = len(progress.curve)
        seed_everything(context.seed, network.epoch + 1, rank)
        order = np.random.default_rng([context.seed, network.epoch]).permutation(len(batcher))
        loss = train_epoch(network, batcher, targets, optimizer, order)
        if not math.isfinite(loss):
            raise TrialError(f"The loss became {loss} in epoch {network.epoch + 1}")
        score = context.score(valid_truth, predict(network, valid_batcher, len(valid)))
        progress.curve.append(astuple(Epoch(loss, _agreed(score))))
        if progress.epochs_since_best() == 0:
            progress.best = {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}
        wait = context.checkpoint_seconds and max(context.checkpoint_seconds, writing / _WRITING_SHARE)
        if perf_counter() - saved_at >= wait:
            save()

    network.load_state_dict(progress.best)
    context.curve.extend(Epoch(*point) for point in progress.curve)
    context.capped = config.patience > 0 and progress.epochs_since_best() < patience


def _patience(config: NetworkConfig, units: int) -> float:
    """How many epochs without a better score end training."""
    if not config.patience:
        return math.inf
    steps_in_epoch = math.ceil(units / config.batch_size)
    return max(config.patience, math.ceil(config.patience_steps / steps_in_epoch))


def train_epoch(
    network: Trainable,
    batcher: Batcher,
    targets: MultiHot,
    optimizer: torch.optim.Optimizer,
    order: np.ndarray,
) -> float:
    """One pass over the units in this order; returns the mean loss. No step waits for the device."""
    config, (rank, workers) = network.config, _place()
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    total = torch.zeros((), device=network.device)
    network.train()
    for start in range(0, len(order), config.batch_size):
        units = order[start : start + config.batch_size]
        optimizer.zero_grad()
        for piece in _pieces(units[rank::workers], network.parts):
            batch = batcher.batch(piece)
            loss = network.loss(batch, targets[batch.rows]) * (len(piece) / len(units))
            loss.backward()
            total += loss.detach() * len(units)
        if workers > 1:
            _sum_gradients(parameters)
        if config.clip:
            torch.nn.utils.clip_grad_norm_(parameters, config.clip, foreach=True)
        optimizer.step()
    if workers > 1:
        distributed.all_reduce(total)
    return total.item() / len(order)


@torch.no_grad()
def predict(network: Trainable, batcher: Batcher, examples: int) -> np.ndarray:
    network.train(False)
    scores = torch.empty(examples, len(network.schema.labels), device=network.device)
    for units in batcher.in_order(network.config.batch_size):
        for piece in _pieces(units, network.parts):
            batch = batcher.batch(piece)
            probabilities = network.probabilities(batch)
            expected = (len(batch.rows), scores.shape[1])
            if probabilities.shape != expected:
                raise TrialError(f"forward returned shape {tuple(probabilities.shape)}, not {expected}")
            scores[batch.rows] = probabilities
    return scores.cpu().numpy()


def _pieces(units: np.ndarray, parts: int) -> list[np.ndarray]:
    return [piece for piece in np.array_split(units, parts) if len(piece)]


def _place() -> tuple[int, int]:
    """This worker's rank, and how many workers share the trial."""
    together = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)


def _agreed(score: float) -> float:
    """The first worker's score, so that rounding cannot make workers stop at different epochs."""
    scores = [score]
    if _place()[1] > 1:
        distributed.broadcast_object_list(scores)
    return scores[0]


def _sum_gradients(parameters: list[Tensor]) -> None:
    """Add up the workers' gradients in one message. A parameter that no worker used keeps none."""
    used = parameters[0].new_tensor([parameter.grad is not None for parameter in parameters])
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    flat = torch.cat([*(gradient.flatten() for gradient in gradients), used])
    distributed.all_reduce(flat)
    *sums, used = flat.split([*(parameter.numel() for parameter in parameters), len(parameters)])
    for parameter, summed, users in zip(parameters, sums, used.tolist(), strict=True):
        parameter.grad = summed.view_as(parameter) if users else None
