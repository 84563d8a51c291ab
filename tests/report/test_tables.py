from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from tests.report.readers import by_model, rows_of, study_of
from visitbench.contract import planted
from visitbench.evaluation.comparisons import holm
from visitbench.report.formats import markdown
from visitbench.report.methods import methods
from visitbench.report.papers.printed import beside_paper
from visitbench.report.studies import studies_of
from visitbench.report.tables import audits, scores
from visitbench.report.tables.settings import hyperparameters
from visitbench.results.scores import score_run

PUBLISHED = {"name": "study-published", "protocol": "published"}
BERT = {"encoder": "emilyalsentzer/Bio_ClinicalBERT"}


def values(results, model, metric="prauc"):
    return np.array([row.value for row in rows_of(results) if (row.model, row.metric) == (model, metric)])


def corrected_p(gaps):
    t = gaps.mean() / np.sqrt(gaps.var(ddof=1) * (1 / len(gaps) + 0.25))
    return 2 * stats.t.sf(abs(t), len(gaps) - 1)


@pytest.mark.parametrize(("corrected", "widening"), [(False, 1), (True, 1.5)])
def test_cells_hold_the_mean_and_interval_of_the_splits(run_of, corrected, widening):
    results = run_of("arci", splits=5)
    table, found = scores.classification(study_of(results, corrected)), values(results, "arci")
    row = by_model(table)["arci"]
    assert float(row["PRAUC"]) == pytest.approx(found.mean())
    assert float(row["PRAUC ±"]) == pytest.approx(widening * stats.t.ppf(0.975, 4) * stats.sem(found))
    assert ("Nadeau-Bengio" in table.caption) == corrected


def test_the_best_is_bold_and_only_clearly_worse_models_are_marked(run_of):
    results = run_of("retain", "gamenet", "arci", splits=5, skills={"retain": 0.2, "gamenet": 1.9, "arci": 2})
    weak, close, best = (row.cells[1] for row in scores.classification(study_of(results)).rows)
    assert [(cell.bold, cell.mark) for cell in (weak, close, best)] == [(False, "†"), (False, ""), (True, "")]
    pairs = combinations(("retain", "gamenet", "arci"), 2)
    pairs = {(a, b): corrected_p(values(results, a) - values(results, b)) for a, b in pairs}
    assert weak.data["p against best"] == pytest.approx(holm(pairs)["retain", "arci"])


def test_the_lowest_ddi_rate_is_the_best(run_of):
    rows = by_model(scores.classification(study_of(run_of("retain", "gamenet", "arci")))).values()
    assert [row for row in rows if row["DDI best"] == "True"] == [min(rows, key=lambda r: float(r["DDI"]))]


def test_ddi_is_not_available_without_interactions(run_of, drugs):
    schema = drugs.schema.model_copy(update={"interactions": None})
    cohort = replace(drugs, examples=replace(drugs.examples, schema=schema))
    table = scores.classification(study_of(run_of("arci", cohort=cohort)))
    assert by_model(table)["arci"]["DDI"] == "n/a"
    assert "DDI is not available" in markdown.render(table)


def test_ranking_says_what_a_hit_is_and_how_many_visits_each_k_has(run_of):
    results = run_of("arci")
    sizes = [row.n for row in rows_of(results) if row.metric == "hit@3"]
    text = markdown.render(scores.ranking(study_of(results)))
    assert f"{np.mean(sizes):.0f} at K = 3" in text
    assert "all of the top K" in text


def test_unfinished_and_failed_models_show_their_split_counts(run_of):
    finished = {"retain": [0, 2], "micron": []}
    results = run_of("retain", "micron", "arci", finished=finished, failed=["micron"])
    table = scores.classification(study_of(results))
    assert [row.cells[1].aside for row in table.rows] == ["(2/3)", "(0/3)", ""]
    assert [row["PRAUC splits"] for row in by_model(table).values()] == ["2", "0", "3"]
    assert table.caveats == ["Incomplete: 4 of 9 model and split pairs have no result and 3 trials failed."]
    gaps = values(results, "retain") - values(results, "arci")[[0, 2]]
    assert table.rows[0].cells[1].data["p against best"] == pytest.approx(corrected_p(gaps))


def test_models_that_fail_to_beat_the_best_control_are_shown(run_of):
    skills = {"popularity": 0.5, "logistic": 1.5, "micron": 0.1, "retain": 1.55, "arci": 3}
    study = study_of(run_of(*skills, splits=5, skills=skills))
    verdicts = {model: row["Verdict"] for model, row in by_model(audits.controls(study)).items()}
    assert verdicts == {"micron": "worse", "retain": "not shown to differ", "arci": "better"}
    marks = {row.model: row.cells[0].mark for row in scores.classification(study).rows}
    assert (marks["micron"], marks["arci"], marks["popularity"]) == ("‡", "", "")


def test_variants_get_their_own_table_unless_they_ran_alone(run_of):
    tables = list(scores.main_tables(study_of(run_of("retain[width=8]", "arci", "arci[heads=8]"))))
    assert list(by_model(tables[0])) == ["retain[width=8]", "arci"]
    assert list(by_model(tables[-1])) == ["retain[width=8]", "arci", "arci[heads=8]"]


def test_the_protocol_audit_compares_the_splits_that_both_runs_finished(run_of):
    clean = run_of("retain", "arci", finished={"arci": [1, 2]})
    published = run_of("arci", skills={"arci": 2.5}, run=PUBLISHED)
    table = audits.protocols(study_of(clean), study_of(published))
    shift = values(published, "arci")[1:] - values(clean, "arci")
    assert list(by_model(table)) == ["arci"]
    assert float(by_model(table)["arci"]["PRAUC Shift"]) == pytest.approx(shift.mean())
    assert by_model(audits.protocols(study_of(published), study_of(clean))) == by_model(table)
    assert "also differ" not in " ".join(table.caveats)


def test_the_protocol_audit_names_other_differences_between_the_runs(run_of):
    clean, published = run_of("arci"), run_of("arci", config={"lr": 0.1}, run=PUBLISHED | {"seed": 1})
    assert (
        "differ in seed and model settings"
        in audits.protocols(study_of(clean), study_of(published)).caveats[-1]
    )


@pytest.mark.parametrize("summary", [{"source": "MIMIC-III", "simulated": True}, {"source": "MIMIC-IV"}, {}])
def test_the_papers_figures_stand_only_beside_real_mimic_iii(run_of, summary):
    assert not list(beside_paper(study_of(run_of("arci", summary=summary))))


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize(("repeats", "printed"), [(False, "0.376"), (True, "0.727")])
def test_the_papers_figures_are_comparable_only_with_the_full_release(run_of, full, repeats, printed):
    summary = {"source": "MIMIC-III", "full_release": full}
    results = run_of("popularity", "arci", cohort=planted.prescriptions(40, repeats=repeats), summary=summary)
    results.run.cohorts[0].settings["drug_classes"] = "all"
    (row,) = by_model(next(beside_paper(study_of(results)))).values()
    assert row["PRAUC Paper"] == printed
    assert float(row["PRAUC Ours"]) == pytest.approx(values(results, "arci").mean())
    assert ("Not comparable" in row["Caveats"]) != full


@pytest.mark.parametrize(
    ("source", "config", "expected"),
    [
        ("MIMIC-III", BERT, ["pretrained on MIMIC-III"]),
        ("n2c2", BERT, []),
        ("n2c2", BERT | {"frozen": True}, ["is frozen"]),
        ("MIMIC-III", {"encoder": "/home/me/tiny-bert"}, [": tiny-bert replaces"]),
    ],
)
def test_notes_tables_say_what_the_encoder_knew_and_how_it_deviates(run_of, notes, source, config, expected):
    results = run_of("tfidf", "dslam", cohort=notes, config=config, summary={"source": source})
    caveats = scores.risks(study_of(results)).caveats
    assert len(caveats) == len(expected)
    assert all(words in caveat for words, caveat in zip(expected, caveats, strict=True))


def test_the_chosen_hyperparameters_are_those_of_the_best_trial(run_of):
    results = run_of("arci", splits=1, run={"trials": 4})
    best = max(results.searches[0].trials, key=lambda trial: trial.valid_score)
    row = by_model(hyperparameters(study_of(results)))["arci"]
    assert (row["Hyperparameters"], row["Trials"]) == (f"lr={best.spec.config['lr']}", "4")


def test_the_methods_paragraph_follows_the_protocol(run_of):
    clean, published = (methods(study_of(run_of("arci", run=run))) for run in ({"trials": 2}, PUBLISHED))
    assert "150 patients" in clean
    assert "validation PRAUC, in a greedy search" in clean
    assert "not searched" in published
    assert "validation" not in published


def test_tables_mark_a_capped_model_and_say_that_they_are_untuned(run_of):
    table = scores.classification(study_of(run_of("retain", "arci", capped=["retain"])))
    assert [row.cells[0].mark for row in table.rows] == ["§", ""]
    assert "cap on epochs" in markdown.render(table)
    assert "Untuned: no hyperparameter was searched, and all networks have width 64." in table.notes
    assert "Untuned" not in markdown.render(
        scores.classification(study_of(run_of("arci", run={"trials": 2, "name": "searched"})))
    )


def test_intervals_are_corrected_by_default_but_plain_beside_the_papers(run_of):
    results = run_of("arci", splits=5, summary={"source": "MIMIC-III"})
    (study,) = studies_of(score_run(results))
    ours = float(by_model(scores.classification(study))["arci"]["PRAUC ±"])
    assert ours == pytest.approx(1.5 * float(by_model(next(beside_paper(study)))["arci"]["PRAUC Ours ±"]))


def test_models_are_compared_on_the_same_text_and_on_whole_notes(run_of, notes):
    models = "tfidf[max_tokens=300]", "dslam", "dslam[max_tokens=4096]", "tfidf"
    results = run_of(*models, cohort=notes, config={"max_tokens": 300})
    results.run.cohorts[0].models[-1].config["max_tokens"] = None
    results.searches[-1].trials[0].spec.config["max_tokens"] = None
    main, text = scores.main_tables(study_of(results))
    assert "Read of each note: its first 300 tokens for DSLAM; the whole for TF-IDF." in " ".join(main.notes)
    assert [[row.model for row in section] for section in text.sections] == [[*models[:2]], [*models[2:]]]
    assert [sum(row.cells[2].bold for row in section) for section in text.sections] == [1, 1]


def test_the_protocol_audit_gives_the_size_of_both_cohorts(run_of):
    clean, published = run_of("arci"), run_of("arci", cohort=planted.prescriptions(40), run=PUBLISHED)
    table = audits.protocols(study_of(clean), study_of(published))
    assert "clean cohort has 150 patients" in table.caption
    assert "published one has 40 patients" in table.caption
    assert "differ in size" in table.caveats[-1]
