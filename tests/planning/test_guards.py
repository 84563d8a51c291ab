"""What a run refuses, and what one model or command cannot do to another."""

import shutil
import sys
from threading import Thread

import pytest
import torch

from tests.harness import QUICK, planner_for, rows, run_here, stored_trials, sweep
from tests.report.readers import report
from visitbench.cluster.cards import card_problem, no_card_works
from visitbench.cluster.launch import first_address
from visitbench.cluster.sweep import Watcher, Where, run_suite
from visitbench.core.errors import InputError
from visitbench.planning.request import Request
from visitbench.report.build import write_report
from visitbench.results.reported import scored_runs
from visitbench.results.runs import load_results
from visitbench.results.session import recording
from visitbench.results.status import find_statuses

LATE = """
import numpy as np
from visitbench.core.model import Model

class Late(Model):
    fixed_rule = True

    def fit(self, train, valid, context):
        from late_helper import LEVEL

        self.level = LEVEL

    def predict(self, examples):
        return np.full((len(examples), len(self.schema.labels)), self.level)
"""


def test_a_rude_model_changes_no_other_models_result_even_in_one_process(simulated_mimic, tmp_path):
    polite, settings = ["logistic", "retain"], {"epochs": 1, "width": 8}
    sweep(simulated_mimic, tmp_path / "alone", models=polite, settings=settings)
    sweep(simulated_mimic, tmp_path / "after", models=[*polite, "tests.stand_ins:Rude"], settings=settings)
    alone, after = (rows(tmp_path / name / "prescriptions/scores.csv") for name in ("alone", "after"))
    assert after[: len(alone)] == alone
    assert (torch.is_grad_enabled(), torch.get_default_dtype()) == (True, torch.float32)


def test_a_module_that_is_edited_and_then_imported_late_stores_nothing(
    simulated_mimic, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "late_model.py").write_text(LATE)
    (tmp_path / "late_helper.py").write_text("LEVEL = 0.1")
    planner = planner_for(simulated_mimic, tmp_path, models=["late_model:Late"])
    (tmp_path / "late_helper.py").write_text("LEVEL = 0.25")
    run_here(planner, job := planner.take())
    assert "changed while this trial ran" in planner.store.failure(job.spec.key).cause
    assert not stored_trials(tmp_path) and sys.modules.pop("late_helper")


def test_a_report_that_overlaps_a_runs_end_leaves_the_final_scores(simulated_mimic, tmp_path):
    planner = planner_for(simulated_mimic, tmp_path, splits=2)
    planner.save()
    run_here(planner, planner.take())

    def finish():
        with recording(planner):
            run_here(planner, planner.take())

    with scored_runs(tmp_path, None, {}, True) as partial:
        (ending := Thread(target=finish)).start()
        ending.join(1)
        write_report(partial)
    ending.join()
    assert {row["split"] for row in rows(tmp_path / "prescriptions/scores.csv")} == {"0", "1"}


def test_an_empty_list_of_report_files_is_no_fault(simulated_mimic, tmp_path):
    sweep(simulated_mimic, tmp_path)
    (tmp_path / ".store/runs/prescriptions/report-files.json").write_text("")
    assert report(load_results(tmp_path))[0].exists()


def test_status_writes_nothing(simulated_mimic, tmp_path):
    sweep(simulated_mimic, tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert find_statuses(tmp_path, None)[0]["state"] == "finished"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def run(data, out):
    return run_suite(Request("prescriptions", [data], models=[QUICK]), out, Where(local=True), Watcher())


def test_a_folder_that_cannot_be_written_is_found_before_any_trial(simulated_mimic, tmp_path):
    (tmp_path / "prescriptions").symlink_to("/proc")
    with pytest.raises(InputError, match="Cannot write results to"):
        run(simulated_mimic, tmp_path)
    assert not stored_trials(tmp_path)


def test_a_run_that_cannot_fit_the_disk_does_not_start(simulated_mimic, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"needs about .* has 0.001 GB free"):
        run(simulated_mimic, tmp_path)


def test_a_card_that_cannot_run_a_kernel_is_named_with_the_fix(monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found version 12040). Please update."
        )

    monkeypatch.setattr(torch, "ones", too_old)
    message = no_card_works(card_problem())
    assert "too old (found version 12040)" in message and "a torch built for an older CUDA" in message


@pytest.mark.parametrize("printed", ["10.0.0.2", "127.0.1.1 fe80::1 10.0.0.2 10.1.0.2"])
def test_a_node_takes_its_first_outward_address(printed):
    assert first_address(printed) == "10.0.0.2"
