"""`bench node`."""

from typing import Annotated

from typer import Option

from visitbench.cli import options


def node(
    host: Annotated[str, Option(metavar="IP", help="This machine's address on the cluster's network.")],
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="The head to join. Without it, this node is the head.")
    ] = None,
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="The head's port.")] = 6379,
    gpus: options.Gpus = None,
    cpus: options.Cpus = None,
) -> None:
    """Lend this machine to a cluster for `bench run --address`, until Ctrl-C."""
    from visitbench.cluster.launch import serve_node
    from visitbench.cluster.resources import local_resources

    serve_node(local_resources(cpus, gpus), host, port, address)
