"""ARCI's Figure 4: do the heads gather round their intents?"""

import numpy as np
from threadpoolctl import threadpool_limits

from visitbench.report.figures.canvas import INK, PALETTE, Canvas, Drawing, Style
from visitbench.report.study import Study
from visitbench.store.predictions import read_arrays

_POINTS = 160
_FEWEST_POINTS = 8
_CROSS: Style = {"marker": "X", "markersize": 9, "markeredgecolor": INK, "linestyle": "none"}


def heads_and_intents(study: Study) -> Drawing | None:
    models = [model for model in study.models if model.id == "arci" and study.chosen(model)]
    if not models:
        return None
    split, trial = min(study.chosen(models[0]).items())
    arrays = read_arrays(study.results.store, trial)
    if not {"heads", "intents"} <= arrays.keys():
        return None
    examples, count, width = arrays["heads"].shape
    # A shuffle, so that the order of a PDF's points says nothing about the order of patients.
    rows = np.random.default_rng(0).permutation(examples)[: max(1, _POINTS // count)]
    vectors = np.stack([arrays["heads"][rows], arrays["intents"][rows]], dtype=np.float32)
    if len(rows) * count < _FEWEST_POINTS or width < 2 or not np.isfinite(vectors).all():
        return None
    heads, intents = _embed(vectors.reshape(-1, width)).reshape(2, len(rows), count, 2)

    colours = [PALETTE[head % len(PALETTE)] for head in range(count)]
    dots: list[Style] = [{"color": colour, "marker": "o", "linestyle": "none"} for colour in colours]
    key = [(f"Head {head + 1}", style) for head, style in enumerate(dots)]
    canvas = Canvas(study, height=3.4, key=[*key, ("Mean intent", _CROSS | {"color": "white"})])
    (panel,) = canvas.panels
    for head, colour in enumerate(colours):
        panel.plot(*heads[:, head].T, alpha=0.6, markeredgewidth=0, **dots[head])
        panel.plot(*intents[:, head].mean(axis=0), color=colour, zorder=3, **_CROSS)
    panel.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    panel.xaxis.set_label_coords(0.5, -0.03)
    panel.yaxis.set_label_coords(-0.015, 0.5)
    caption = (
        f"t-SNE, by cosine distance, of the cross-visit heads and the intents of {len(rows)} test visits "
        f"in split {split}. Each cross is the mean intent of the head with its colour."
    )
    return canvas.finish("intents", "Heads and intents (ARCI's Figure 4)", caption)


def _embed(vectors: np.ndarray) -> np.ndarray:
    """The contrastive loss compares directions, so this does too."""
    from sklearn.manifold import TSNE  # It takes a second to import, and cohorts of notes do without.

    perplexity = min(30, (len(vectors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, metric="cosine", max_iter=400, random_state=0)
    with threadpool_limits(1):
        return tsne.fit_transform(vectors)
