import io
import subprocess
import sys

from rich.console import Console

from tests.note_models import NOTE_MODELS
from tests.report.readers import AWKWARD, study_of
from tests.report.stores import Experiment, build_run
from visitbench.contract import planted
from visitbench.report.terminal import print_results
from visitbench.results.scores import score_run


def printed(results, encoding="utf-8"):
    log = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    print_results(Console(file=log, width=80), results, score_run(results))
    log.seek(0)
    return log.read()


def test_every_score_is_whole_in_80_columns(run_of, notes):
    models = NOTE_MODELS
    results = run_of(*models, cohort=notes, finished={"svm": [0, 1]})
    lines, study = printed(results).splitlines(), study_of(results)
    assert max(map(len, lines)) <= 80
    for model in study.models:
        found, own = (
            study.values(model, "macro_auc").values(),
            [x for x in lines if x.startswith(f"{model.name}")],
        )
        assert f"{sum(found) / len(found):.3f}±" in " ".join(own)
    assert "(2/3)" in next(line for line in lines if line.startswith("svm"))


def test_a_log_shows_the_best_the_caveats_and_all_that_is_absent(run_of):
    run = {"name": "s-published", "protocol": "published", "skipped": {"notes": "there are no notes"}}
    options = {"left_out": {"safedrug": "needs molecules"}, "summary": {"caveats": [AWKWARD]}}
    text = printed(run_of("popularity", "arci", run=run, **options))
    assert "*" in next(line for line in text.splitlines() if line.startswith("arci"))
    for words in (
        AWKWARD,
        "published protocol",
        "safedrug, which needs molecules.",
        "notes: there are no notes",
    ):
        assert words in text


def test_legends_come_once_name_the_control_by_id_and_no_line_ends_in_a_space(tmp_path, drugs):
    skills = {"logistic": 2, "arci": 0.1}
    cohorts = {"one": drugs, "two": planted.prescriptions(60)}
    experiments = {name: Experiment(cohort, [*skills], skills=skills) for name, cohort in cohorts.items()}
    text = printed(build_run(tmp_path, experiments))
    assert text.count("* The best.") == text.count("Worse than the best") == 1
    assert text.count("the best control, logistic, in PRAUC") == 1
    assert " \n" not in text


def test_an_ascii_terminal_gets_ascii(run_of):
    assert "Zo\\xeb" in printed(run_of("popularity", "mine:Zoë"), "ascii")


def test_printing_loads_no_plotting_library_and_reports_no_torch():
    code = """import sys, visitbench.report.terminal
assert not {"matplotlib", "sklearn"} & sys.modules.keys()
import visitbench.report.build, visitbench.report.explanation
assert not {"torch", "ray"} & sys.modules.keys()"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
