"""A cluster of three `bench node` processes on loopback."""

import secrets
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from tests.harness import bench, finish, fits, start, stored_trials, sweep, wait_until
from visitbench.cluster.nodes import compare_node
from visitbench.core.errors import InputError
from visitbench.store.store import Store


@pytest.fixture
def cluster(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "log").mkdir()
    env = {
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "FIT_LOG": tmp_path / "log",
        "GATHER": 3,
        "PYTHONUNBUFFERED": 1,
    }
    nodes, family = [], []
    try:
        for role in (["--port", port], *[["--address", f"127.0.0.1:{port}"]] * 2):
            said = tmp_path / f"node-{len(nodes)}"
            with said.open("w") as file:
                node = ["node", "--host", "127.0.0.1", "--cpus", 1, "--gpus", 0, *role]
                nodes.append(start(*node, env=env, stdout=file, stderr=file))
            wait_until(lambda said=said: "Serving" in said.read_text() or nodes[-1].poll() is not None)
            assert nodes[-1].poll() is None, said.read_text()
            family += psutil.Process(nodes[-1].pid).children(recursive=True)
        yield f"127.0.0.1:{port}", env, nodes
    finally:
        for node in reversed(nodes):
            node.send_signal(signal.SIGTERM)
            node.wait(60)
        assert psutil.wait_procs(family, timeout=30)[1] == []


def test_a_sweep_outlives_one_of_three_nodes(cluster, simulated_mimic, tmp_path):
    (address, env, nodes), out = cluster, tmp_path / "out"
    run = ["run", "--suite", "prescriptions", "--data", simulated_mimic, "--out", out, "--address", address]
    run += ["--models", "tests.stand_ins:Gathering", "--splits", 30]
    assert "Cannot join" in bench(*run, env=env | {"RAY_AUTH_TOKEN": "wrong"}, status=2)

    process = start(*run, env=env)
    wait_until(lambda: len(stored_trials(out)) >= 3 or process.poll() is not None)
    doomed = [psutil.Process(nodes[2].pid), *psutil.Process(nodes[2].pid).children(recursive=True)]
    before = stored_trials(out)
    for member in doomed:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    finish(process)
    assert {fit["pid"] for fit in fits(tmp_path / "log")} & {member.pid for member in doomed}
    assert before.items() < stored_trials(out).items()
    assert len(stored_trials(out)) == 30
    assert sweep(simulated_mimic, out, models=["tests.stand_ins:Gathering"], splits=30) == []


@pytest.mark.parametrize(
    ("there", "message"),
    [({"store": False}, "node b cannot write to"), ({"torch": "1"}, "differs in torch: 1 there, 2 here")],
)
def test_a_node_that_differs_or_cannot_see_the_store_is_named(there, message, tmp_path):
    here = {"store": True, "torch": "2"}
    compare_node("b", here, here, Store(tmp_path))
    with pytest.raises(InputError, match=message):
        compare_node("b", here, here | there, Store(tmp_path))
