"""One trial on several GPUs, through Ray Train. The training loop itself adds up the gradients."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
from ray import train
from ray.train.backend import Backend, BackendConfig
from ray.train.torch import get_device
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from visitbench.cluster.worker import Order, settle_in
from visitbench.results.session import train_and_score
from visitbench.trials.attempt import Outcome, attempt
from visitbench.trials.trial import fit_model, trial_context


class _SharedDevices(Backend):
    share_cuda_visible_devices = True


@dataclass
class _NoRendezvous(BackendConfig):
    """Ray's torch backend opens a port on every interface, outside its token. Our workers meet in a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedDevices


def attempt_together(order: Order) -> Outcome:
    with order.store.scratch() as scratch:
        outcome = attempt(lambda: _trainer(order, scratch).fit(), order.spec.key, order.store)
        # One worker's fault breaks the others' connections, so the first to be noted is the cause.
        noted = Path(scratch, "outcomes")
        return cast(Outcome, noted.read_text().splitlines()[0]) if noted.exists() else outcome


def _trainer(order: Order, scratch: str) -> DataParallelTrainer:
    return DataParallelTrainer(
        _share_of_trial,
        train_loop_config={"order": order, "scratch": Path(scratch)},
        backend_config=_NoRendezvous(),
        scaling_config=train.ScalingConfig(
            num_workers=order.workers,
            use_gpu=order.cuda,
            resources_per_worker={"CPU": 0.5 / order.workers, "GPU": int(order.cuda)},
        ),
        run_config=train.RunConfig(name="train", storage_path=scratch),
    )


def _share_of_trial(config: dict[str, Any]) -> None:
    order, scratch, rank = config["order"], config["scratch"], train.get_context().get_world_rank()
    settle_in(order)
    device = str(get_device()) if order.cuda else "cpu"
    if order.cuda:
        torch.cuda.set_device(device)
    backend, meeting = "nccl" if order.cuda else "gloo", (scratch / "meeting").as_uri()
    torch.distributed.init_process_group(backend, meeting, rank=rank, world_size=order.workers)

    def work() -> None:
        context = trial_context(order.spec, order.store, device, order.parts)
        (train_and_score if rank == 0 else fit_model)(order.spec, order.store, context)

    if (outcome := attempt(work, order.spec.key, order.store)) != "done":
        with (scratch / "outcomes").open("a") as noted:
            noted.write(f"{outcome}\n")
        raise RuntimeError(outcome)
    torch.distributed.destroy_process_group()
