"""What a researcher's own paper needs, against plain pandas on the exported predictions."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from tests.harness import QUICK, rows, stored_trials, sweep
from visitbench import api
from visitbench.core.errors import InputError
from visitbench.results.entries import entries_of
from visitbench.results.runs import load_results
from visitbench_cohorts.simulator import simulate

KEYS, ABLATED = ["patient_id", "visit_id"], f"{QUICK}[noise=1.0]"
RUN = {
    "models": [QUICK, ABLATED, "logistic", "knn", "ensemble"],
    "splits": 2,
    "settings": {"cohort.repeats": True},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    simulate(folder := tmp_path_factory.mktemp("data"), 300, 0)
    return folder


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    sweep(data, out := tmp_path_factory.mktemp("results"), **RUN)
    return out


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "results")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("visitbench.report.figures.canvas.Canvas.finish", lambda *_: None)


def mean_score(truth, scores):
    return scores.mean()


def broken(truth, scores):
    raise KeyError("Jane Roe")


def prauc(predictions):
    visits = [visit for _, visit in predictions.groupby(KEYS) if visit.truth.any()]
    return np.mean([average_precision_score(visit.truth, visit.score) for visit in visits])


def test_ours_come_last_under_their_titles_and_are_tested_against_each_single_model(out):
    trials = stored_trials(out)
    tables = api.report("prescriptions", out=out, ours="quick", titles={"Quick": "Ours"}, groups="sex")
    main, against = tables["prescriptions-classification"], tables["prescriptions-ours"].set_index("Model ID")
    assert list(main.Method) == ["Logistic regression", "TIFU-KNN", "Ensemble", "Ours[noise=1.0]", "Ours"]
    assert main["PRAUC best"].isna().tolist() == [False, False, True, False, False]
    assert list(against.index) == ["logistic", "knn", ABLATED, QUICK]
    assert against.Lead["knn"] == pytest.approx(against.PRAUC[QUICK] - against.PRAUC["knn"])
    assert r"\textbf{Ours}" in (out / "prescriptions/tables/prescriptions-classification.tex").read_text()
    assert "It is a control" in (out / "prescriptions/report.html").read_text()
    assert stored_trials(out) == trials


@pytest.mark.usefixtures("no_figures")
def test_picked_metrics_equal_a_plain_computation(out):
    table = api.report(
        "prescriptions", out=out, metrics=["Recall@7", "precision@7", "brier", "ece", mean_score]
    )
    assert [column for column in table["prescriptions-results"] if column.endswith("±")] == [
        f"{title} ±" for title in ("Recall@7", "Precision@7", "Brier", "ECE", "mean_score")
    ]
    found = pd.read_csv(out / "prescriptions/scores.csv").query("model == 'logistic' and split == 0")
    scored = api.predictions("prescriptions", out=out, model="logistic", split=0)
    hits = scored.sort_values("score").groupby(KEYS).tail(7).groupby(KEYS).truth.sum()
    bins = scored.groupby((scored.score.astype(float) * 10).astype(int).clip(upper=9))[
        ["score", "truth"]
    ].sum()
    expected = {
        "recall@7": (hits / scored.groupby(KEYS).truth.sum()).mean(),
        "precision@7": hits.mean() / 7,
        "brier": ((scored.score - scored.truth) ** 2).mean(),
        "ece": (bins.score - bins.truth).abs().sum() / len(scored),
        f"{__name__}:mean_score": scored.score.mean(),
    }
    assert found.set_index("metric").value[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)


@pytest.mark.usefixtures("no_figures")
def test_group_scores_equal_a_plain_computation_and_small_groups_are_never_shown(out):
    api.report("prescriptions", out=out, groups="Sex,age[50,89],repeats,frequency,history")
    groups = pd.read_csv(out / "prescriptions/groups.csv").query("model == 'logistic' and split == 0")
    found = groups.query("metric == 'prauc'").set_index(["attribute", "group"]).value
    cohort = api.cohort("prescriptions", out=out)
    scored = api.predictions("prescriptions", out=out, model="logistic", split=0).merge(cohort, on=KEYS)
    assert found["sex", "female"] == pytest.approx(prauc(scored[scored.sex == "female"]))
    assert found["age", "50 to 88"] == pytest.approx(prauc(scored[scored.age.between(50, 88)]))
    assert found["history", "1"] == pytest.approx(prauc(scored[scored.drugs.map(len) == 1]))

    (results,) = load_results(out)
    entry = entries_of(results, results.run.cohorts[0])["logistic"][0]
    seen = entry.examples("test").seen.multi_hot(len(entry.cohort.schema.labels)).ravel()
    assert found["repeats", "new"] == pytest.approx(prauc(scored[~seen]))
    assert found["frequency", "common"] > found["frequency", "rare"]
    assert 0 < cohort[cohort.age >= 89].patient_id.nunique() < 11
    assert not any("89 and over" in path.read_text() for path in out.glob("prescriptions/**/*.*"))


@pytest.mark.usefixtures("no_figures")
def test_who_was_studied_counts_each_side_and_hides_small_counts(out):
    table = api.report("prescriptions", out=out)["prescriptions-population"].set_index("Characteristic")
    first = api.cohort("prescriptions", out=out).drop_duplicates("patient_id")
    tested = first[first.patient_id.isin(api.predictions("prescriptions", out=out, split=0).patient_id)]
    assert table.Test["sex: female"].startswith(f"{(tested.sex == 'female').sum()} (")
    assert table.loc["Patients", ["Training", "Validation", "Test"]].sum() == len(first)
    assert table.Validation["died: yes"] == "<11"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ours": "quack"}, "Unknown model 'quack'"),
        ({"metrics": "auroc"}, "Unknown metric 'auroc'"),
        ({"metrics": [broken]}, r"raised KeyError at test_own_paper.py, line \d+\. It must"),
        ({"groups": "sexx"}, "Did you mean 'sex'"),
        ({"groups": "sex[1]"}, "has no bands"),
    ],
)
def test_a_mistyped_option_is_refused(out, options, message):
    with pytest.raises(InputError, match=message):
        api.report("prescriptions", out=out, **options)


@pytest.fixture
def outside(out, tmp_path):
    """The logistic control's test scores, as if another program had written them."""
    return api.predictions("prescriptions", out=out, model="logistic")[["split", *KEYS, "label", "score"]]


def imported(data, out, scores):
    scores.to_csv(path := out.with_name("llm.csv"), index=False)
    sweep(data, out, **RUN | {"models": ["logistic", f"file:{path}"]})
    found = api.scores("prescriptions", out=out).query("metric == 'prauc'")
    return [list(own.value) for _, own in found.groupby("model", sort=False)]


@pytest.mark.usefixtures("no_figures")
def test_a_file_of_scores_enters_the_tables_by_its_content(data, out, outside):
    ours, theirs = imported(data, out, pd.concat([outside, outside[:3].assign(patient_id="nobody")]))
    assert theirs == pytest.approx(ours)
    api.report("prescriptions", out=out, titles={"llm": "An LLM"})
    table = (out / "prescriptions/tables/prescriptions-classification.md").read_text()
    assert (
        "An LLM lacks some validation examples, so its threshold is 0.5" in table and "up to 3 rows" in table
    )
    assert imported(data, out, outside.assign(label=outside.label.str.lower() + "."))[1] == theirs
    assert imported(data, out, outside.assign(score=1 - outside.score))[1][0] < 0.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scores: scores[scores.visit_id != scores.visit_id[0]], "has no row for 1 of the"),
        (lambda scores: scores.assign(score=scores.score * 100), "not a probability"),
        (lambda scores: scores[:0], "has no rows"),
        (lambda scores: scores.drop(columns="split"), "another score"),
        (lambda scores: scores.assign(label="aspirin"), "has no label"),
    ],
)
def test_a_faulty_file_of_scores_is_refused(data, out, outside, change, message):
    with pytest.raises(InputError, match=message):
        imported(data, out, change(outside))


def test_the_ensemble_is_its_members_weighted_mean_in_the_tables_and_in_predict(data, out):
    (results,) = load_results(out)
    entries = entries_of(results, results.run.cohorts[0])
    ensemble = entries["ensemble"][0]
    expected = sum(weight * entries[name][0].scores("test") for name, weight in ensemble.weights.items())
    np.testing.assert_allclose(ensemble.scores("test"), expected, atol=1e-6)
    assert sum(ensemble.weights.values()) == pytest.approx(1) and ensemble.weights["logistic"] >= 0.5
    stored = api.predictions("prescriptions", out=out, model="ensemble", split=0)
    both = stored.merge(api.predict("prescriptions", data, model="ensemble", out=out), on=[*KEYS, "label"])
    assert (len(both), (both.truth_x == both.truth_y).all()) == (len(stored), True)
    np.testing.assert_allclose(both.score_x, both.score_y, atol=1e-5)


def test_the_ensemble_trains_nothing_and_takes_in_a_new_model(data, out):
    before = [row for row in rows(out / "prescriptions/scores.csv") if row["model"] == "ensemble"]
    jobs = sweep(data, out, **RUN | {"models": [*RUN["models"], "boosting"], "splits": 1})
    after = [row for row in rows(out / "prescriptions/scores.csv") if row["model"] == "ensemble"]
    assert [job.spec.model[-8:] for job in jobs] == ["Boosting"] and after != before[: len(after)]
