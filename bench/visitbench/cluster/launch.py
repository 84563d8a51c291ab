"""The one way to start or join Ray."""

import logging
import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from visitbench.cluster.environment import home_in, private_environment
from visitbench.cluster.resources import Resources
from visitbench.core.errors import InputError

_OBJECT_STORE_BYTES = 100 * 2**20
"""Trials pass paths, never data, so Ray's shared memory can be near its minimum."""
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost")


@contextmanager
def local_ray(resources: Resources) -> Iterator[None]:
    """A Ray that listens on loopback only, accepts only this run's token, and ends with it."""
    with private_environment(loopback=True) as folder:
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        with _connected(folder, address="local", **_sizes(resources)):
            yield


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    host, _ = _reachable(address)
    _require_token()
    with private_environment(loopback=host in _LOOPBACK_HOSTS) as folder, _connected(folder, address=address):
        yield


@contextmanager
def _connected(folder: Path, **options: object) -> Iterator[None]:
    import ray
    from ray.exceptions import AuthenticationError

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
        yield
    finally:
        ray.shutdown()


@contextmanager
def cluster_node(
    resources: Resources, host: str, port: int, head: str | None
) -> Iterator[Callable[[], bool]]:
    """One machine of a cluster: its head, or a node that joins `head`. Yields a test of its health."""
    _require_token()
    place = {"gcs_server_port": port} if head is None else {"gcs_address": "{}:{}".format(*_reachable(head))}
    try:
        socket.create_server((host, 0 if head else port)).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}: {error.strerror}. Check --host and --port.") from None
    with private_environment(loopback=host in _LOOPBACK_HOSTS) as folder, home_in(folder):
        # `ray start` is built on these, but posts a usage report and refuses to join on loopback.
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        options = RayParams(node_ip_address=host, temp_dir=str(folder / "ray"), **place, **_sizes(resources))
        node = Node(options, head=head is None)
        try:
            yield lambda: not node.dead_processes()
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True)


def _sizes(resources: Resources) -> dict[str, object]:
    return {
        "num_cpus": resources.cpus,
        "num_gpus": resources.gpus,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "include_dashboard": False,
    }


def _reachable(address: str) -> tuple[str, int]:
    """Ray retries a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"--address must be the head node's HOST:PORT, not '{address}'.")
    try:
        socket.create_connection((host, int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(f"No cluster answers at {address}: {error.strerror or error}.") from None
    return host, int(port)


def _require_token() -> None:
    """Settled here, since Ray would look for the default file under its private HOME."""
    default = Path.home() / ".ray" / "auth_token"
    if not (os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")):
        if not default.is_file():
            raise InputError("A cluster needs a secret. Set the same RAY_AUTH_TOKEN on each of its machines.")
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(default)
