import pytest

from tests.report.stores import Experiment, build_run
from visitbench.contract import planted


@pytest.fixture(scope="session")
def drugs():
    return planted.prescriptions(150)


@pytest.fixture(scope="session")
def notes():
    return planted.notes(80)


@pytest.fixture
def run_of(tmp_path, drugs):
    """A run with one cohort, `c`. Other keywords go to its `Experiment`."""

    def build(*models, cohort=drugs, run=(), **options):
        return build_run(tmp_path, {"c": Experiment(cohort, models, **options)}, **dict(run))

    return build
