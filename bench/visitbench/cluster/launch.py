"""The one way to start or join Ray."""

import logging
import os
import secrets
import shutil
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import psutil

from visitbench.cluster.environment import home_in, private_environment
from visitbench.cluster.resources import Resources
from visitbench.core.errors import InputError

_OBJECT_STORE_BYTES = 100 * 2**20
"""Trials pass paths, never data, so Ray's shared memory can be near its minimum."""
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost")
_PATIENCE_SECONDS = 600
_SILENCES = 3
RESUME = "Finished trials are kept: run the same command again to resume."


@contextmanager
def local_ray(resources: Resources) -> Iterator[None]:
    """A Ray that listens on loopback only, accepts only this run's token, and ends with it."""
    with private_environment(loopback=True) as folder:
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        with _connected(folder, address="local", **_sizes(resources)):
            yield


@contextmanager
def joined_ray(address: str, nodes: int | None = None) -> Iterator[None]:
    """Given a number of nodes, it waits for the head and for that many."""
    deadline = time.monotonic() + (_PATIENCE_SECONDS if nodes else 0)
    host, _ = _reachable(address, deadline)
    _require_token()
    with private_environment(loopback=host in _LOOPBACK_HOSTS) as folder, _connected(folder, address=address):
        import ray

        while (found := sum(node["Alive"] for node in ray.nodes())) < (nodes or 0):
            if time.monotonic() > deadline:
                raise InputError(f"Only {found} of the {nodes} nodes joined {address} in time.")
            time.sleep(1)
        yield


@contextmanager
def _connected(folder: Path, **options: object) -> Iterator[None]:
    import ray
    from ray.exceptions import AuthenticationError

    # Ray prints its own account of each dead worker, with no way to turn it off.
    ray._private.worker.print_to_stdstream = lambda *_, **__: None
    try:
        with home_in(folder):
            try:
                # Workers' output may quote patient data, so it stays in the private folder.
                ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)
            except (AuthenticationError, ConnectionError, RuntimeError) as error:
                if options["address"] == "local":
                    raise
                cause = str(error).strip().splitlines()[0]
                raise InputError(f"Cannot join the cluster at {options['address']}: {cause}") from None
        with _watched(folder):
            yield
    finally:
        ray.shutdown()


@contextmanager
def _watched(folder: Path) -> Iterator[None]:
    """Without its head or its own node, Ray's calls hang or abort. So the run ends as a kill would end it."""
    import ray

    context, ended = ray.get_runtime_context(), Event()
    (own,) = (node for node in ray.nodes() if node["NodeID"] == context.get_node_id())
    head, _, port = context.gcs_address.rpartition(":")
    vital = (head, int(port)), (own["NodeManagerAddress"], own["NodeManagerPort"])

    def watch() -> None:
        silences = 0
        while silences < _SILENCES:
            if ended.wait(1):
                return
            silences = 0 if all(answers(*address) for address in vital) else silences + 1
        print(f"Ray's head or this machine's node has died. {RESUME}", file=sys.stderr, flush=True)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        if all(answers(*address) for address in vital):
            ended.set()


def answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError:
        return False
    return True


@contextmanager
def cluster_node(
    resources: Resources, host: str, port: int, head: str | None
) -> Iterator[Callable[[], bool]]:
    """One machine of a cluster: its head, or a node that joins `head`. Yields a test of its health."""
    _require_token()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    place = (
        {"gcs_server_port": port}
        if head is None
        else {"gcs_address": "{}:{}".format(*_reachable(head, deadline))}
    )
    try:
        socket.create_server((host, 0 if head else port)).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}: {error.strerror}. Check --host and --port.") from None
    with private_environment(loopback=host in _LOOPBACK_HOSTS) as folder, home_in(folder):
        # `ray start` is built on these, but posts a usage report and refuses to join on loopback.
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        options = RayParams(node_ip_address=host, temp_dir=str(folder / "ray"), **place, **_sizes(resources))
        try:
            # Ray's own handler of SIGTERM would drain for half a minute, and raise if the head is gone.
            node = Node(options, head=head is None, shutdown_at_exit=False)
        except Exception as error:  # Ray raises the base class.
            raise InputError(f"This node could not start: {str(error).partition('. ')[0]}.") from None
        try:
            yield lambda: not node.dead_processes()
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True)


def first_address(hosts: str) -> str:
    """`hostname -i` may print several: the first IPv4 one that is not loopback serves, if there is one."""
    return min(
        hosts.split() or [hosts], key=lambda host: (host.startswith("127.") or host == "::1", ":" in host)
    )


def _sizes(resources: Resources) -> dict[str, object]:
    return {
        "num_cpus": resources.cpus,
        "num_gpus": resources.gpus,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "include_dashboard": False,
    }


def _reachable(address: str, deadline: float) -> tuple[str, int]:
    """Ray retries a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"--address must be the head node's HOST:PORT, not '{address}'.")
    while not answers(host, int(port)):
        if time.monotonic() > deadline:
            raise InputError(f"No cluster answers at {address}.")
        time.sleep(1)
    return host, int(port)


def _require_token() -> None:
    """Settled here, since Ray would look for the default file under its private HOME."""
    default = Path.home() / ".ray" / "auth_token"
    if not (os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")):
        if not default.is_file():
            raise InputError("A cluster needs a secret. Set the same RAY_AUTH_TOKEN on each of its machines.")
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(default)
