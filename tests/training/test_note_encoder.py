"""Finding a pretrained encoder, and what trials share of its work."""

import shutil
import subprocess
import sys
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

from tests.note_models import NOTE_MODELS, build, context, examples_of, random_texts
from visitbench.core import fingerprints
from visitbench.core.errors import InputError
from visitbench.core.notes import Notes
from visitbench.layers.chunks import padded
from visitbench.text import bert, pretrained
from visitbench.text.bert import BertConfig, bert_encoder
from visitbench.text.bert_network import OnBert
from visitbench.text.pretrained import find_encoder

EXAMPLES = examples_of(random_texts([2, 4, 1, 3]))


@pytest.fixture
def copy(small_encoder, tmp_path):
    return shutil.copytree(find_encoder(small_encoder).folder, tmp_path / "encoder")


def as_pytorch_bin(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail(f"{name} was called"))


def test_the_revision_follows_content_not_place(small_encoder, copy, tmp_path):
    changed = shutil.copytree(copy, tmp_path / "changed")
    with (changed / "vocab.txt").open("a") as vocabulary:
        vocabulary.write("metoprolol\n")
    hub, same, other = (find_encoder(str(name)).revision for name in (small_encoder, copy, changed))
    assert hub == same != other


def test_large_weights_are_hashed_again_only_after_a_change(copy, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(pretrained, "_REMEMBERED_BYTES", 0)
    weights = copy / "model.safetensors"
    first = pretrained._digest(weights)
    with monkeypatch.context() as unread:
        forbid(unread, fingerprints, "file_digest")
        assert pretrained._digest(weights) == first
    weights.write_bytes(b"other")
    assert pretrained._digest(weights) != first


def test_a_cached_encoder_needs_no_download(small_encoder, monkeypatch):
    folder = find_encoder(small_encoder).folder
    pretrained._from_hub.cache_clear()
    forbid(monkeypatch, huggingface_hub, "snapshot_download")
    assert find_encoder(small_encoder).folder == folder


def test_no_layer_is_fetched_from_the_hub(small_encoder):
    assert not bert_encoder(BertConfig(encoder=small_encoder)).train().bert.use_kernels


def test_a_hub_model_with_only_pytorch_weights_is_fetched_and_read(
    small_encoder, copy, tmp_path, monkeypatch
):
    as_pytorch_bin(copy)
    (snapshot := tmp_path / "snapshot").mkdir()

    def download(name, allow_patterns):
        for file in copy.iterdir():
            if file.name in allow_patterns:
                shutil.copy(file, snapshot)
        return snapshot

    expected = bert_encoder(BertConfig(encoder=small_encoder)).state_dict()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    torch.testing.assert_close(bert_encoder(BertConfig(encoder="tests/only-bin")).state_dict(), expected)


@pytest.mark.parametrize("name", ["tests/unreachable", "./no/such/folder"])
def test_an_encoder_that_cannot_be_had_is_one_clear_error(name, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(InputError, match=f"'{name}'.*--set encoder=NAME_OR_FOLDER"):
        OnBert.footprint(BertConfig(encoder=name))


@pytest.mark.parametrize(
    ("file", "named"),
    [("config.json", "config.json"), ("vocab.txt", "vocabulary"), ("model.safetensors", "model")],
)
def test_a_folder_that_lacks_a_file_says_which(file, named, copy):
    (copy / "tokenizer.json").unlink(missing_ok=True)
    (copy / file).unlink()
    with pytest.raises(InputError, match=f"has no .*{named}"):
        OnBert.footprint(BertConfig(encoder=str(copy)))


def test_missing_weights_are_never_replaced_by_random_ones(copy):
    weights = load_file(copy / "model.safetensors")
    save_file({key: weights[key].clone() for key in weights if "layer.1" not in key}, copy / "fewer")
    (copy / "fewer").replace(copy / "model.safetensors")
    with pytest.raises(InputError, match="do not cover"):
        bert_encoder(BertConfig(encoder=str(copy)))


def test_a_note_beyond_the_encoders_positions_is_read_in_windows(small_encoder, tmp_path):
    encoder = bert_encoder(BertConfig(encoder=small_encoder, max_tokens=1100)).eval()
    words = ["fever"] * 510 + ["cough"] * 1000
    table = encoder.table(Notes.of([" ".join(words), "cough " * 510, "short"]).corpus, context(tmp_path))
    assert table.lengths.tolist() == [1100, 512, 3]
    ids, mask = map(torch.from_numpy, padded(table, np.arange(3)))
    states = encoder(ids, mask)
    torch.testing.assert_close(states[0, 512:1024], states[1, :512], atol=1e-4, rtol=0)
    assert states.isfinite().all()
    assert encoder.words(" ".join(words), np.ones(1100))[0] == words[:1094]


def test_an_old_checkpoint_with_transposed_weights_trains_as_a_new_one_does(small_encoder, copy, tmp_path):
    weights = {
        name: value.T.contiguous().T if value.dim() == 2 else value
        for name, value in load_file(copy / "model.safetensors").items()
    }
    (copy / "model.safetensors").unlink()
    torch.save(weights, copy / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    examples, found = examples_of(random_texts([2, 3])), []
    for encoder in (small_encoder, str(copy)):
        model = build("dslam", encoder=encoder, lr=1e-3)
        model.fit(examples, examples, context(tmp_path))
        found.append(model.predict(examples))
        assert all(parameter.is_contiguous() for parameter in model.parameters())
    np.testing.assert_allclose(*found, atol=1e-5)


def test_weights_that_cannot_be_loaded_are_refused_while_planning(copy):
    (copy / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(InputError, match="cannot load its files"):
        OnBert.footprint(BertConfig(encoder=str(copy)))


def test_planning_imports_no_slow_library(small_encoder):
    script = f"""
import sys
from tests.note_models import variant
for name in {NOTE_MODELS}:
    model, settings = variant(name, encoder={small_encoder!r})
    model.footprint(model.config_class()(**settings))
print(sorted({{"transformers", "gensim", "xgboost", "sklearn"}} & set(sys.modules)))
"""
    root = __file__.rpartition("tests")[0]
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=root).strip() == "[]"


def test_frozen_states_are_the_pretrained_encoders_own(small_encoder, tmp_path, capfd):
    corpus = examples_of([["Fever and COUGH", "", "renal failure " * 40]]).notes.corpus
    encoder = bert_encoder(BertConfig(encoder=small_encoder, frozen=True, max_tokens=20))
    table = encoder.table(corpus, context(tmp_path))
    assert capfd.readouterr() == ("", "")
    folder = encoder.pretrained.folder
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    for row, text in enumerate(corpus.texts.to_pylist()):
        states = model(
            **tokenizer(text, truncation=True, max_length=20, return_tensors="pt")
        ).last_hidden_state
        np.testing.assert_allclose(table[row], states[0].detach(), rtol=1e-3, atol=1e-4)


def test_frozen_trials_share_states_and_never_hold_the_encoder(small_encoder, tmp_path, monkeypatch):
    def trial(name, rows, **settings):
        model = build(name, encoder=small_encoder, frozen=True, **settings)
        model.fit(EXAMPLES.take(rows), EXAMPLES, context(tmp_path / "cache"))
        return model

    cold = trial("dslam", np.arange(6)).predict(EXAMPLES)
    forbid(monkeypatch, bert, "_model")
    forbid(monkeypatch, bert, "_tokenizer")
    np.testing.assert_array_equal(trial("dslam", np.arange(6)).predict(EXAMPLES), cold)
    trial("caml-bert", np.arange(2, 10), lr=0.1).save(tmp_path)
    saved = {key for key in load_file(tmp_path / "weights.safetensors") if key.startswith("encoder")}
    assert saved == {"encoder.centre", "encoder.spread"}


@pytest.mark.parametrize(("name", "averaged"), [("caml-bert", False), ("dipole-bert", True)])
def test_frozen_states_are_standardised_on_the_training_notes(name, averaged, small_encoder, tmp_path):
    model, train = build(name, encoder=small_encoder, frozen=True), EXAMPLES.take(np.arange(6))
    model.fit(train, EXAMPLES, context(tmp_path))
    table = model.encoder.table(train.notes.corpus, model.context)
    notes = [model.encoder(torch.tensor(table[row]), None) for row in train.notes.rows]
    states = torch.stack([note.mean(dim=0) for note in notes]) if averaged else torch.cat(notes)
    assert states.mean(dim=0).abs().max() < 1e-3
    assert states.std(dim=0, correction=0).numpy() == pytest.approx(1, abs=1e-2)


def test_a_frozen_encoder_has_its_own_learning_rate():
    rates = [BertConfig(**given).lr for given in ({}, {"frozen": True}, {"frozen": True, "lr": 0.1})]
    assert rates == [1e-5, 1e-3, 0.1]


def test_states_that_would_fill_the_disk_are_refused(small_encoder, tmp_path, monkeypatch):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: nearly_full)
    with pytest.raises(InputError, match="free disk"):
        bert_encoder(BertConfig(encoder=small_encoder, frozen=True)).table(
            EXAMPLES.notes.corpus, context(tmp_path)
        )


def test_other_notes_or_limits_never_get_cached_tokens(small_encoder, tmp_path):
    def length(text, max_tokens):
        encoder = bert_encoder(BertConfig(encoder=small_encoder, frozen=True, max_tokens=max_tokens))
        return len(encoder.table(examples_of([[text]]).notes.corpus, context(tmp_path))[0])

    assert [length("a b c", 4), length("a b c", 9), length("a b c d", 9)] == [4, 5, 6]


def test_a_saved_model_refuses_an_encoder_that_has_changed(small_encoder, copy, tmp_path):
    build("dslam", encoder=small_encoder, frozen=True).save(tmp_path)
    as_pytorch_bin(copy)
    with pytest.raises(InputError, match="has changed"):
        build("dslam", encoder=str(copy), frozen=True).load(tmp_path, context(tmp_path))


@pytest.mark.parametrize("name", ["dslam", "caml", "dipole"])
def test_a_resumed_trial_equals_an_uninterrupted_one(name, small_encoder, tmp_path):
    def trained(cache, scores):
        model = build(name, encoder=small_encoder, epochs=3, batch_size=2, lr=1e-3)
        lent = context(cache, checkpoint=cache / "checkpoint", checkpoint_seconds=0)
        model.fit(EXAMPLES, EXAMPLES, replace(lent, score=lambda *_: scores.pop(0)))
        return model.predict(EXAMPLES)

    with pytest.raises(IndexError):
        trained(tmp_path / "killed", [0.1])
    resumed = trained(tmp_path / "killed", [0.2, 0.3])
    np.testing.assert_array_equal(resumed, trained(tmp_path / "whole", [0.1, 0.2, 0.3]))
