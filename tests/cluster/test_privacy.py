import re
import shutil
import subprocess

import pytest

from tests.harness import QUICK, bench, rows

LOOPBACK = re.compile(r"(::ffff:)?127\.\d+\.\d+\.\d+|::1")


def test_a_run_connects_and_listens_on_loopback_only(simulated_mimic, tmp_path):
    """It runs where only loopback exists, so a relapse is seen in the trace and reaches nobody."""
    alone = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not all(map(shutil.which, ("unshare", "ip", "strace"))) or subprocess.call([*alone, "strace", "-V"]):
        pytest.skip("it needs strace, ip, and unshare with the right to make a network namespace")
    calls = "trace=connect,bind,listen,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-yy", "-s0", "-e", calls, "-o", tmp_path / "trace"]
    run = ["run", "--suite", "prescriptions", "--data", simulated_mimic, "--out", tmp_path, "--splits", 1]
    bench(*run, "--models", QUICK, "--gpus", 0, before=[*alone, *map(str, strace)])

    assert rows(tmp_path / "prescriptions/scores.csv")
    trace = (tmp_path / "trace").read_text().splitlines()
    addressed = [(line, a) for line in trace for a in re.findall(r'(?:inet_addr\(|AF_INET6, )"(.*?)"', line)]
    reached = {address for line, address in addressed if " bind(" not in line}
    listening = {
        found[1] for line in trace if (found := re.search(r"listen\(\d+<TCP\w*:\[\[?(.*?)\]?:\d+\]", line))
    }
    assert reached
    assert listening
    assert [address for address in reached | listening if not LOOPBACK.fullmatch(address)] == []
    assert not [line for line, _ in addressed if "htons(53)" in line]
