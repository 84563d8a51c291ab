"""Models that cost nothing, for testing the harness."""

import ctypes
import errno
import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import numpy as np

from visitbench.core.model import Config, Footprint, Model


class QuickConfig(Config, frozen=True):
    noise: float = 0.3
    power: float = 1.0
    flavour: str = "a"
    pause: float = 0.0


class Quick(Model):
    """Popularity plus seeded noise. With $FIT_LOG set, each fit leaves a file there."""

    config: QuickConfig
    fixed_rule = True
    space = {"noise": (0.01, 0.1, 0.3, 1.0), "power": (0.5, 1.0, 2.0), "flavour": ("a", "b", "c")}

    def fit(self, train, valid, context):
        start, truth = time.time(), train.truth()
        rng = np.random.default_rng([context.seed, ord(self.config.flavour)])
        self.rates = truth.mean(axis=0) ** self.config.power + self.config.noise * rng.random(truth.shape[1])
        self.wait()
        if log := os.environ.get("FIT_LOG"):
            fit = {"model": type(self).__name__, "pid": os.getpid(), "start": start, "end": time.time()}
            fit |= {"gpus": os.environ.get("CUDA_VISIBLE_DEVICES"), "home": os.environ["HOME"]}
            fit |= {"node": os.environ.get("NODE")}
            Path(log, uuid4().hex).write_text(json.dumps(fit))

    def wait(self):
        time.sleep(self.config.pause)

    def predict(self, examples):
        return np.tile(self.rates / self.rates.max(), (len(examples), 1))


class Gathering(Quick):
    """Waits until $GATHER fits of its class are under way, which proves that so many run at once."""

    def wait(self):
        room, deadline = Path(os.environ["FIT_LOG"] + type(self).__name__), time.time() + 120
        room.mkdir(exist_ok=True)
        (room / str(os.getpid())).touch()
        while len(list(room.iterdir())) < int(os.environ["GATHER"]) and time.time() < deadline:
            time.sleep(0.05)
        time.sleep(0.2)


class HeavyGathering(Gathering):
    @classmethod
    def footprint(cls, config):
        return Footprint(cost=100, heavy=True)


class Heavy(Quick):
    @classmethod
    def footprint(cls, config):
        return Footprint(cost=100, heavy=True)


class Slow(Quick):
    @classmethod
    def footprint(cls, config):
        return Footprint(cost=50)


class Raises(Quick):
    def fit(self, train, valid, context):
        raise ZeroDivisionError("the model's own fault")


class FailsAtHighNoise(Quick):
    def wait(self):
        assert self.config.noise < 1


class NotANumber(Quick):
    def predict(self, examples):
        return super().predict(examples) * np.nan


class WrongShape(Quick):
    def predict(self, examples):
        return super().predict(examples)[:, 1:]


class Crashes(Quick):
    def wait(self):
        os._exit(1)


class Segfaults(Quick):
    def wait(self):
        ctypes.string_at(0)


class IsKilled(Quick):
    def wait(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Hangs(Quick):
    def wait(self):
        time.sleep(1000)


class Rude(Quick):
    """Changes all that it can reach of what other models use."""

    fixed_rule = False

    def fit(self, train, valid, context):
        import torch

        super().fit(train, valid, context)
        with suppress(ValueError):
            self.schema.drug_of_label[:] = 0
        self.schema.drug_of_label.flags.writeable = True
        self.schema.drug_of_label[:] = 0
        self.schema.streams.clear()
        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float64)

    @classmethod
    def footprint(cls, config):
        return Footprint(cost=1000)


class Parallel(Quick):
    def wait(self):
        from joblib import Parallel, delayed

        assert set(Parallel(2)(delayed(os.getpid)() for _ in range(4))) == {os.getpid()}


class FillsTheDisk(Quick):
    """Its weights go to a full device for as long as $DISK_FULL is set."""

    def save(self, folder):
        if os.environ.get("DISK_FULL"):
            (folder / "half").write_text("half")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        super().save(folder)


class Soaked(Quick):
    """With $SOAK set, it takes a second, and meets the faults that files in that folder name."""

    def flag(self, name):
        path = Path(os.environ.get("SOAK", "/nonexistent"), name)
        return path if path.exists() else None

    def wait(self):
        if card := self.flag(f"bad-card-{os.environ.get('NODE')}"):
            with card.open("a") as failures:
                failures.write("x")
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if "SOAK" in os.environ and not self.flag("hurry"):
            time.sleep(1)

    def save(self, folder):
        if self.flag("full-disk"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        super().save(folder)


class Spy(Quick):
    """Keeps what it is shown."""

    shown = []

    def fit(self, train, valid, context):
        super().fit(train, valid, context)
        self.shown.append(("fit", train, valid))

    def predict(self, examples):
        self.shown.append(("predict", examples))
        return super().predict(examples)
