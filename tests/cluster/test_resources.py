import pytest

from visitbench.cluster.resources import Phase, Resources, local_resources, phases
from visitbench.core.errors import InputError
from visitbench.planning.suite import load_suite

SUITE = load_suite("mimic_full")


@pytest.mark.parametrize(("cpus", "light"), [(64, (32, 0.25)), (24, (24, 0.3333)), (12, (8, 1.0))])
def test_heavy_trials_get_a_card_each_and_then_light_ones_share_all_cards(cpus, light):
    assert phases(Resources(cpus, 8), SUITE) == [Phase(True, 8, 1.0), Phase(False, *light)]


def test_a_trial_cannot_have_more_gpus_than_the_run():
    wide = SUITE.model_copy(update={"gpus_per_trial": 4})
    assert phases(Resources(16, 8), wide)[0] == Phase(True, 2, 0.0, 4)
    with pytest.raises(InputError, match="gpus_per_trial"):
        phases(Resources(16, 2), wide)


def test_slurms_allocation_is_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert local_resources(None, 0) == Resources(1, 0)
