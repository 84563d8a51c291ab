"""The benchmarks that reach into the code still fit it. Nothing here is judged by its time."""

from argparse import Namespace
from math import isfinite

from tests.speed import notes, report
from visitbench.results.entries import entries_of
from visitbench.results.runs import load_results


def test_the_notes_benchmark_trains_without_shared_states(small_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "BERT_MODELS", ["dslam"])
    options = Namespace(encoder=small_encoder, device="cpu", width=8, patients=20, epochs=1)
    assert isfinite(notes.sweep(options, tmp_path, "afresh, stock layers"))
    assert isfinite(notes.dslam_epoch(options, tmp_path, [2], "30 to 300 tokens", plain=True, epochs=1))


def test_the_report_benchmark_stores_every_model_of_its_suite(tmp_path, monkeypatch):
    suite = report.load_suite(report.SUITE)
    cohorts = {name: cohort.model_copy(update={"splits": 1}) for name, cohort in suite.cohorts.items()}
    small = suite.model_copy(update={"cohorts": cohorts, "trials": 1})
    monkeypatch.setattr(report, "load_suite", lambda name: small)
    for name, size in {"PATIENTS": 60, "TARGETS": 90, "DRUGS": 40, "NOTE_PATIENTS": 60}.items():
        monkeypatch.setattr(report, name, size)
    report.build(tmp_path)
    (results,) = load_results(tmp_path)
    for cohort in results.run.cohorts:
        finished = [name for name, splits in entries_of(results, cohort).items() if splits]
        assert sorted(finished) == sorted(suite.cohorts[cohort.name].models)
