"""Before a sweep on a standing cluster: can every node run its trials?"""

import os
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from visitbench.cluster.resources import Resources
from visitbench.cluster.worker import enter_users_folders
from visitbench.core.errors import InputError
from visitbench.core.model import load_model_class
from visitbench.store.records import TrialSpec
from visitbench.store.store import Store
from visitbench.trials.trial import encoder_revision, trial_code, versions


def cluster_resources() -> Resources:
    import ray

    total = ray.cluster_resources()
    return Resources(int(total.get("CPU", 0)), int(total.get("GPU", 0)))


def describe_node(marker: str, folder: Path, specs: list[TrialSpec]) -> dict[str, Any]:
    """What must be the same everywhere."""
    enter_users_folders(folder)
    code = {}
    for spec in specs:
        load_model_class(spec.model)  # Puts a user's module within reach of the digest.
        code[f"the code of {spec.model}"] = trial_code(spec.model)
        if spec.revision:
            code[f"the encoder {spec.config.get('encoder')}"] = encoder_revision(spec)
    return {"store": Path(marker).exists() and os.access(marker, os.W_OK)} | versions() | code


def check_nodes(store: Store, specs: list[TrialSpec]) -> None:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

    with NamedTemporaryFile(dir=store.root, prefix="seen-") as marker:
        arguments = (marker.name, Path.cwd(), specs)
        task = ray.remote(num_cpus=0, max_calls=1)(describe_node)
        asked = [
            (node, task.options(scheduling_strategy=On(node["NodeID"], soft=False)).remote(*arguments))
            for node in ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU")
        ]
        here = describe_node(*arguments)
        for node, answer in asked:
            name = node["NodeManagerHostname"]
            try:
                found = ray.get(answer, timeout=900)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise InputError(f"The node {name} cannot run visitbench: {cause}") from None
            compare_node(name, here, found, store)


def compare_node(name: str, here: dict[str, Any], there: dict[str, Any], store: Store) -> None:
    if not there["store"]:
        raise InputError(
            f"The node {name} cannot write to {store.root}. Put --out on storage that all share."
        )
    for what, expected in here.items():
        if there.get(what) != expected:
            raise InputError(f"The node {name} differs in {what}: {there.get(what)} there, {expected} here.")
