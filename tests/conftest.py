import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")
# Ray lowers its workers' priority, and tests that run side by side would starve them.
os.environ.setdefault("RAY_worker_niceness", "0")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# No test, nor a command that it starts, may fetch the real reference files or read the user's data.
os.environ["BENCH_MIRROR"] = str(Path(__file__).with_name("no-such-mirror"))
for name in ("BENCH_DATA", "BENCH_REFERENCE", "BENCH_LOGICAL_RESOURCES"):
    os.environ.pop(name, None)

SHARED = Path(os.environ.get("BENCH_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED.is_dir():
        pytest.skip(f"the open test data is not in {SHARED}; set BENCH_TEST_DATA")
    return SHARED


@pytest.fixture(scope="session")
def small_encoder():
    return "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture(scope="session")
def simulated_mimic(tmp_path_factory):
    from visitbench_cohorts.simulator import simulate

    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 120, 0)
    return folder
