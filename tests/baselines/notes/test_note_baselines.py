import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from torch import nn

from tests.note_models import build, context, examples_of, random_texts, whole_batch
from visitbench.core.errors import InputError
from visitbench_baselines.notes.word2vec import MeanVectors, Word2vecConfig, WordVectors

EXAMPLES = examples_of(random_texts([2, 6, 1, 3]))


def test_words_that_only_test_patients_have_never_reach_word2vec(tmp_path):
    fitted = []
    for held_out in ("zebra " * 20, "fever okapi " * 20):
        train = examples_of([*random_texts([3, 4]), [held_out]]).take(np.arange(7))
        fitted.append(WordVectors.fit(Word2vecConfig(), train.notes, context(tmp_path)))
    assert "fever" in fitted[0].words
    assert not {"zebra", "okapi"} & {*fitted[0].words, *fitted[1].words}
    np.testing.assert_array_equal(fitted[0].vectors, fitted[1].vectors)


def test_a_splits_models_share_word_vectors_and_other_splits_do_not(tmp_path):
    for name, rows in (("svm", 8), ("caml", 8), ("dipole", 8), ("svm", 9)):
        build(name).fit(EXAMPLES.take(np.arange(rows)), EXAMPLES, context(tmp_path))
    assert len(list(tmp_path.glob("word2vec-*/vectors.npy"))) == 2


def test_word_vectors_do_not_depend_on_the_hash_seed(tmp_path):
    script = f"""
from pathlib import Path
from tests.note_models import context, examples_of, random_texts
from visitbench_baselines.notes.word2vec import Word2vecConfig, WordVectors
WordVectors.fit(Word2vecConfig(), examples_of(random_texts([9])).notes, context(Path({str(tmp_path)!r})))
"""
    root = __file__.rpartition("tests")[0]
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=root, env=os.environ | {"PYTHONHASHSEED": "1"}
    )
    theirs = WordVectors.load(next(tmp_path.glob("word2vec-*/")))
    ours = WordVectors.fit(Word2vecConfig(), examples_of(random_texts([9])).notes, context(tmp_path / "ours"))
    assert ours.words == theirs.words
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)


def test_mean_vectors_are_standardised_on_the_training_notes_alone(tmp_path):
    vectors, train = (
        MeanVectors(Word2vecConfig(min_count=1, max_tokens=10)),
        EXAMPLES.take(np.arange(8)).notes,
    )
    vectors.prepare(train, context(tmp_path))
    table = dict(zip(vectors.word2vec.words, vectors.word2vec.vectors, strict=True))
    means = np.array(
        [np.mean([table[word] for word in text.split()[:10]], axis=0) for text in EXAMPLES.notes]
    )
    expected = (means - means[:8].mean(axis=0)) / means[:8].std(axis=0)
    np.testing.assert_allclose(vectors.features(EXAMPLES.notes, context(tmp_path)), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["tfidf", "svm"])
def test_training_notes_without_words_are_a_clear_error(name, tmp_path):
    blank = examples_of([["", "?"]])
    with pytest.raises(InputError, match="training notes"):
        build(name).fit(blank, blank, context(tmp_path))


def test_prevalence_gives_each_labels_share(tmp_path):
    model, train = build("prevalence"), examples_of([["a"] * 4], np.array([[1, 0], [1, 1], [1, 0], [0, 0]]))
    model.fit(train, train, context(tmp_path))
    assert model.predict(EXAMPLES).tolist() == [[0.75, 0.25]] * len(EXAMPLES)


def test_tfidf_matches_scikit_learn(tmp_path):
    model = build("tfidf")
    model.fit(EXAMPLES, EXAMPLES, context(tmp_path))
    features = TfidfVectorizer(sublinear_tf=True).fit_transform(EXAMPLES.notes)
    expected = [
        LogisticRegression(C=10).fit(features, truth).predict_proba(features) for truth in EXAMPLES.truth().T
    ]
    np.testing.assert_allclose(model.predict(EXAMPLES), np.array(expected)[:, :, 1].T, atol=1e-6)


@pytest.mark.parametrize("kernel", [1, 3, 10])
@torch.no_grad()
def test_caml_matches_its_equations_one_note_at_a_time(kernel, tmp_path):
    model = build("caml", kernel=kernel)
    batch, _ = whole_batch(model, EXAMPLES, tmp_path)
    filters, expected = model.pooling.convolution.filters, []
    for row in range(len(EXAMPLES)):
        words = model.encoder.embedding(torch.tensor(batch.table[row])) / kernel**0.5
        phrases = nn.functional.conv1d(words.T, filters.weight[:, :, 0], filters.bias, padding=kernel // 2)
        phrases = phrases[:, : len(words)].tanh()
        vectors = (model.pooling.queries.weight @ phrases).softmax(dim=1) @ phrases.T
        expected.append(((vectors * model.head.weight).sum(dim=1) + model.head.bias).sigmoid())
    np.testing.assert_allclose(model.predict(EXAMPLES), torch.stack(expected), atol=1e-5)


def plain_gru(model, visits):
    return model.gru(visits)[0][-1]


def plain_retain(model, visits):
    layer, visits = model.attention, visits.flip(0)
    alpha = layer.alpha.score(layer.alpha.gru(visits)[0]).softmax(dim=0)
    return (alpha * layer.beta(layer.beta_gru(visits)[0]).tanh() * visits).sum(dim=0)


def plain_dipole(model, visits):
    visits = visits.relu()
    states = torch.cat([model.forwards(visits)[0], model.backwards(visits.flip(0))[0].flip(0)], dim=1)
    earlier, current = states[:-1], states[-1]
    context = (earlier @ model.score(current)).softmax(dim=0) @ earlier
    return model.combine(torch.cat([context, current])).tanh()


@pytest.mark.parametrize(
    ("visits", "plain"), [("gru", plain_gru), ("retain", plain_retain), ("dipole", plain_dipole)]
)
@torch.no_grad()
def test_visit_models_match_a_separate_run_on_each_prefix(visits, plain, tmp_path):
    model = build("dipole", visits=visits)
    batch, _ = whole_batch(model, EXAMPLES, tmp_path)
    vectors = model.embed(torch.from_numpy(batch.table.values))
    states = [plain(model.visits, vectors[EXAMPLES.history[row]]) for row in range(len(EXAMPLES))]
    np.testing.assert_allclose(model.predict(EXAMPLES), model.head(torch.stack(states)).sigmoid(), atol=1e-5)
