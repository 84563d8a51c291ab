from joblib.externals.loky import cpu_count

from tests.harness import QUICK, bench
from visitbench.cluster.resources import Resources, local_resources


def test_slurms_allocation_is_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert local_resources(None, 0) == Resources(1, 0)


def test_a_run_may_use_every_core(simulated_mimic, tmp_path):
    run = ["run", "--suite", "prescriptions", "--data", simulated_mimic, "--out", tmp_path, "--models", QUICK]
    said = bench(*run, "--gpus", 0, "--cpus", 9999, status=2)
    assert f"than this machine has ({cpu_count()})" in said
