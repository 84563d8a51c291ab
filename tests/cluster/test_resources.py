from visitbench.cluster.resources import Resources, local_resources


def test_slurms_allocation_is_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert local_resources(None, 0) == Resources(1, 0)
