import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

SHARED = Path(os.environ.get("BENCH_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED.is_dir():
        pytest.skip(f"the open test data is not in {SHARED}; set BENCH_TEST_DATA")
    return SHARED


@pytest.fixture(scope="session")
def small_encoder():
    return "google/bert_uncased_L-2_H-128_A-2"
