import pytest

from tests.cohorts.making import Built, mimic_reference, request_for
from visitbench.core.cohort import Cohort
from visitbench_cohorts.prepare import prepare_cohort
from visitbench_cohorts.simulator import simulate


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test sees the user's reference tables, and an automatic fetch goes to a folder that is not there."""
    monkeypatch.setenv("BENCH_MIRROR", str(tmp_path / "no-mirror"))
    monkeypatch.delenv("BENCH_REFERENCE", raising=False)
    monkeypatch.setattr("visitbench_cohorts.reference.location.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    return folder


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def build(store):
    def build(*data, task="prescriptions", reference=None, protocol="clean", **settings):
        summary = prepare_cohort(
            request_for(task, *data, reference=reference, protocol=protocol, **settings), store
        )
        return Built(summary, Cohort.load(store / summary.digest))

    return build


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    return mimic_reference(tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    simulate(folder := tmp_path_factory.mktemp("simulated"), 300, 0)
    return folder
