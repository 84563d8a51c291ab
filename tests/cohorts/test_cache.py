import os
import shutil
import subprocess
import sys

import pytest

from tests.cohorts.making import ASPIRIN, DRUG_HEADER, INSULIN, mimic_reference, table
from visitbench.core.errors import InputError
from visitbench_cohorts import build as building
from visitbench_cohorts import prepare

PREPARE = """
import sys
from pathlib import Path
from visitbench.core.task import CohortRequest, load_task
from visitbench_cohorts.prepare import prepare_cohort
settings = load_task("prescriptions").settings_class()()
summary = prepare_cohort(CohortRequest("prescriptions", (Path(sys.argv[1]),), settings), Path(sys.argv[2]))
print(summary.digest, "pandas" in sys.modules or "pyarrow" in sys.modules)
"""


@pytest.fixture
def builds(monkeypatch):
    calls, build_cohort = [], building.build_cohort
    monkeypatch.setattr(building, "build_cohort", lambda *args: calls.append(args) or build_cohort(*args))
    return calls


@pytest.fixture
def path(data):
    return table(data / "drugs.csv", DRUG_HEADER, [(1, 2, 1, "a"), (1, 1, 2, "a"), (1, 1, 2, "b")])


def test_a_moved_store_is_reused_without_table_libraries_and_hash_seeds_agree(
    build, simulated, store, tmp_path
):
    def prepared(folder, hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(
            [sys.executable, "-c", PREPARE, simulated, folder], env=environment, text=True
        ).split()

    digest = build(simulated).digest
    assert prepared(shutil.move(store, tmp_path / "moved"), "1") == [digest, "False"]
    assert prepared(store, "2") == [digest, "True"]


def test_an_edit_that_keeps_size_and_date_is_noticed(build, path):
    assert build(path).targets == [["b"]]
    before = path.stat()
    path.write_text(path.read_text().replace("b", "c"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build(path).targets == [["c"]]


def test_a_changed_reference_table_is_noticed(build, data):
    mimic_reference(data / "reference")
    path = table(data / "drugs.csv", "patient_id visit_id time ndc", [(1, 1, 1, ASPIRIN), (1, 2, 2, INSULIN)])
    assert build(path).targets == [["A10A"]]
    table(data / "reference/ndc_atc.csv", "ndc atc3", [(ASPIRIN, "N02B"), (INSULIN, "A10Z")])
    assert build(path).targets == [["A10Z"]]


def test_each_setting_protocol_and_version_of_the_code_is_built_once(build, path, builds, monkeypatch):
    variants = [{}, {"repeats": True}, {"max_history": 2}]
    assert len({build(path, **variant).digest for variant in variants * 2}) == len(builds) == 3
    assert build(path, repeats=True, protocol="published").visits == ["2"]
    monkeypatch.setattr(prepare, "_builder_digest", lambda: "edited")
    build(path)
    assert len(builds) == 5


def flip_a_bit(folder):
    content = bytearray((folder / "targets.values.arrow").read_bytes())
    content[len(content) // 2] ^= 1
    (folder / "targets.values.arrow").write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        flip_a_bit,
        lambda folder: (folder / "cohort.json").unlink(),
        lambda folder: next(folder.parent.glob("index/*")).write_text("{"),
    ],
)
def test_a_damaged_cohort_is_rebuilt(build, path, store, builds, damage):
    digest = build(path).digest
    damage(store / digest)
    assert build(path).cohort.digest == digest
    assert len(builds) == 2


def test_missing_data_is_one_plain_message(build, data):
    with pytest.raises(InputError, match="does not exist"):
        build(data / "nowhere")
    with pytest.raises(InputError, match="No data found"):
        build(data)
