"""The one way to start or join Ray."""

import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator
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
        with _connected(
            folder,
            address="local",
            include_dashboard=False,
            num_cpus=resources.cpus,
            num_gpus=resources.gpus,
            object_store_memory=_OBJECT_STORE_BYTES,
        ):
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


def serve_node(resources: Resources, host: str, port: int, head: str | None) -> None:
    """Be one machine of a cluster until stopped: its head, or a node that joins the head at this address."""
    _require_token()
    role = ["--head", f"--port={port}", "--include-dashboard=false"]
    if head is not None:
        role = ["--address={}:{}".format(*_reachable(head))]
    with private_environment(loopback=host in _LOOPBACK_HOSTS) as folder, home_in(folder):
        from ray.scripts.scripts import start

        sizes = {
            "num-cpus": resources.cpus,
            "num-gpus": resources.gpus,
            "object-store-memory": _OBJECT_STORE_BYTES,
        }
        options = [f"--{name}={size}" for name, size in sizes.items()]
        sys.exit(start([*role, *options, f"--node-ip-address={host}", "--disable-usage-stats", "--block"]))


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
