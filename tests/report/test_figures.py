import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.report.readers import study_of
from visitbench.report.figures import roc, scores
from visitbench.report.figures.canvas import Canvas, styled
from visitbench.report.papers import sweeps


@pytest.fixture
def drawn(monkeypatch):
    """Gives a figure's canvas in place of its files."""
    monkeypatch.setattr(Canvas, "finish", lambda canvas, *_: canvas)
    with styled():
        yield


def mean_prauc(study, name):
    (model,) = (model for model in study.cohort.models if model.name == name)
    return np.mean([*study.values(model, "prauc").values()])


@pytest.mark.parametrize("levels", [1, 4, 1000])
def test_the_area_under_the_roc_curve_is_scikit_learns_even_with_ties(levels):
    rng = np.random.default_rng(levels)
    truth = rng.random(2000) < 0.3
    tied = np.floor(levels * (rng.random(2000) + 0.5 * truth) / 1.5)
    area = np.trapezoid(roc.true_rates(truth, tied), roc.FALSE_RATES)
    assert area == pytest.approx(roc_auc_score(truth, tied), abs=0.003)


def test_the_head_sweep_plots_each_variant_in_order(run_of, drawn):
    study = study_of(run_of("arci", "arci[heads=8]", "arci[heads=2]", "arci[heads=4,width=8]"))
    ((line, *_),) = sweeps.heads(study).panels[0].containers
    expected = [(heads, mean_prauc(study, f"arci[heads={heads}]")) for heads in (2, 8)]
    np.testing.assert_allclose(line.get_xydata(), expected)


def test_the_loss_sweep_names_the_loss_that_each_model_lacks(run_of, drawn):
    names = [
        "arci-no-contrast[heads=2]",
        "arci-no-contrast",
        "arci[bce_weight=0]",
        "arci[hinge_weight=1]",
        "arci",
    ]
    study = study_of(run_of(*names))
    (panel,) = sweeps.losses(study).panels
    plotted = dict(
        zip((t.get_text() for t in panel.texts), panel.collections[1].get_offsets()[:, 0], strict=True)
    )
    models = {"All three losses": "arci", "Without BCE": names[2], "Without contrastive loss": names[1]}
    assert plotted == pytest.approx({label: mean_prauc(study, name) for label, name in models.items()})


def test_a_figure_shows_split_counts_and_only_the_caveats_that_must_travel(run_of, drawn):
    results = run_of(
        "retain", "arci", finished={"retain": []}, summary={"caveats": ["Rows were tied."], "simulated": True}
    )
    canvas = scores.scores(study_of(results))
    assert [text.get_text() for text in canvas.panels[0].texts] == ["RETAIN (0/3)", "ARCI"]
    foot = canvas.figure.texts[0].get_text()
    assert "Simulated" in foot and "Incomplete" in foot and "tied" not in foot
