"""Chunks of similar length, batches of patients, and the path that a GPU takes."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.note_models import build, examples_of, random_texts, whole_batch
from visitbench.core.ragged import Ragged
from visitbench.layers import chunks
from visitbench.layers.chunks import Budget, by_length, map_rows
from visitbench.text import notes
from visitbench.text.notes import NoteBatcher

CPU = torch.device("cpu")
NETWORKS = ["caml", "gru-caml-self-bert", "retain-notes", "dipole-bert", "dslam"]


def test_chunks_hold_every_row_once_within_their_limits():
    lengths = np.random.default_rng(0).integers(1, 300, 200)
    lengths[7] = 5000
    found = by_length(lengths, Budget(CPU, chunk=1000, padding=50, kept=0))
    assert sorted(np.concatenate(found)) == list(range(200))
    assert found[0].tolist() == [7]
    for rows in found[1:]:
        size = len(rows) * lengths[rows].max()
        assert size <= 1000
        assert size - lengths[rows].sum() <= 50
    assert len(found) < 50


def test_recomputed_chunks_give_the_same_results_and_gradients_under_dropout():
    table = Ragged.from_lists(range(length) for length in (3, 9, 1, 9, 4, 20))
    layers = nn.Sequential(nn.Embedding(20, 4), nn.Dropout(0.5), nn.Linear(4, 4))
    outcomes = []
    for kept in (1000, 0):
        torch.manual_seed(0)
        pooled = map_rows(
            lambda ids, real: (layers(torch.from_numpy(ids)) * torch.from_numpy(real)[..., None]).sum(dim=1),
            table,
            np.array([5, 0, 2, 1, 3]),
            Budget(CPU, chunk=20, padding=4, kept=kept),
        )
        outcomes.append([pooled, *torch.autograd.grad(pooled.square().sum(), list(layers.parameters()))])
    torch.testing.assert_close(*outcomes, rtol=0, atol=0)


def kept_bytes(model, examples, cache, parts=1):
    """The activations that a training step holds when its backward pass begins."""
    batch, targets = whole_batch(model, examples, cache, parts=parts)
    storages = {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model.train().loss(batch, targets)
    weights = {parameter.untyped_storage().data_ptr() for parameter in model.parameters()}
    return sum(storage.nbytes() for place, storage in storages.items() if place not in weights)


@pytest.mark.parametrize(("name", "width"), [("dslam", 8), ("retain-notes", 128), ("dipole", 192)])
def test_memory_stays_within_budget_for_a_hundred_notes(name, width, small_encoder, tmp_path, monkeypatch):
    model, examples = build(name, encoder=small_encoder, width=width), examples_of(random_texts([100, 1]))
    unbounded, budget = kept_bytes(model, examples, tmp_path), 16_000_000
    monkeypatch.setattr(chunks, "_CPU_BYTES", budget)
    whole, quartered = (kept_bytes(model, examples, tmp_path, parts) for parts in (1, 4))
    assert quartered < whole < budget < unbounded / 2


def test_a_batch_reads_each_note_once_whichever_examples_it_has():
    examples = examples_of([["a0", "a1"], ["b0", "b1", "b2", "b3"], ["c0"]]).take(np.array([4, 0, 2, 4]))
    batcher = NoteBatcher(examples, Ragged.from_lists([]), CPU)
    batch = batcher.batch(np.arange(len(batcher)))
    texts = np.array(examples.notes.corpus.texts.to_pylist())[batch.notes]
    assert texts.tolist() == ["b0", "a0", "b1", "b2"]
    prefixes = {row: texts[batch.prefixes()[place]].tolist() for place, row in enumerate(batch.rows.tolist())}
    assert prefixes == {0: ["b0", "b1", "b2"], 1: ["a0"], 2: ["b0"], 3: ["b0", "b1", "b2"]}


def test_a_note_in_several_histories_is_read_once(tmp_path):
    model, read = build("caml", min_count=1).eval(), []
    batch, _ = whole_batch(model, examples_of(random_texts([3])), tmp_path)
    model.encoder.register_forward_hook(lambda layer, inputs, states: read.append(len(states)))
    repeated = model.read(batch.table, np.array([2, 0, 2, 1, 0]), model.pooling)
    assert sum(read) == 3
    torch.testing.assert_close(
        repeated, model.read(batch.table, np.arange(3), model.pooling)[[2, 0, 2, 1, 0]]
    )


def test_each_patient_weighs_the_same_in_the_loss():
    batch = NoteBatcher(examples_of([["a"], ["b"] * 3]), Ragged.from_lists([]), CPU).batch(np.arange(2))
    losses = torch.tensor([10.0, 1, 2, 3])[batch.rows]
    assert batch.mean(losses).item() == pytest.approx((10 + 2) / 2)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_never_reads_a_value_back_from_the_device(name, small_encoder, tmp_path, monkeypatch):
    """Tensors on the meta device have no values, and do not mix with the host's."""
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    model = build(name, encoder=small_encoder)
    batch, targets = whole_batch(model, examples_of(random_texts([3, 1])), tmp_path, device="meta")
    model.train().loss(batch, targets).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@pytest.mark.parametrize("name", NETWORKS)
def test_bf16_changes_the_loss_only_slightly(name, small_encoder, tmp_path, monkeypatch):
    model = build(name, encoder=small_encoder).eval()
    batch, targets = whole_batch(model, examples_of(random_texts([3, 1])), tmp_path)
    losses = []
    for halved in (False, True):
        monkeypatch.setattr(notes, "uses_bf16", lambda device, halved=halved: halved)
        torch.manual_seed(0)
        loss = model.loss(batch, targets)
        loss.backward()
        losses.append(loss.item())
    assert 0 < abs(losses[0] - losses[1]) < 0.02
