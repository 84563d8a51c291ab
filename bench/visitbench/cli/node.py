"""`bench node`."""

import sys
import time
from contextlib import suppress
from typing import Annotated

from typer import Option

from visitbench.cli import options


def node(
    host: Annotated[
        str, Option(metavar="IP", help="This machine's address on the cluster's network, or several.")
    ],
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="The head to join. Without it, this node is the head.")
    ] = None,
    port: Annotated[int, Option(min=1024, max=65535, metavar="N", help="The head's port.")] = 6379,
    gpus: options.Gpus = None,
    cpus: options.Cpus = None,
) -> None:
    """Lend this machine to a cluster for `bench run --address`, until Ctrl-C."""
    from visitbench.cluster.launch import cluster_node, first_address
    from visitbench.cluster.resources import local_resources
    from visitbench.cluster.sweep import stop_on_signals

    stop_on_signals()
    host = first_address(host)
    resources = local_resources(cpus, gpus)
    with suppress(KeyboardInterrupt), cluster_node(resources, host, port, address) as healthy:
        head = address or f"{host}:{port}"
        print(f"Serving {resources.cpus} CPUs and {resources.gpus} GPUs for --address {head}.", flush=True)
        while healthy():
            time.sleep(1)
        sys.exit("This node lost its head, or one of Ray's processes.")
