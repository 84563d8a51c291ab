"""Feeds the planner's trials through Ray Tune: one Tuner for all the searches of a phase."""

from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from visitbench.cluster.resources import Phase, logical
from visitbench.cluster.worker import Order, release_gpu, settle_in
from visitbench.planning.planner import Planner
from visitbench.results.session import train_and_score
from visitbench.trials.attempt import Outcome, attempt
from visitbench.trials.trial import trial_context


class TrialWorker(tune.Trainable):
    """A trial is one step. Its errors come back as an outcome, so that the worker lives to be reused."""

    def step(self) -> dict[str, Any]:
        order: Order = self.config["order"]
        settle_in(order)
        key, device = order.spec.key, "cuda" if order.cuda else "cpu"
        if order.store.trial(key):
            outcome: Outcome = "done"
        elif order.workers > 1:
            from visitbench.cluster.train import attempt_together

            outcome = attempt_together(order)
        else:
            context = trial_context(order.spec, order.store, device, order.parts)
            outcome = attempt(lambda: train_and_score(order.spec, order.store, context), key, order.store)
            release_gpu()
        return {"done": True, "outcome": outcome}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """The store, not Tune, keeps checkpoints."""


class PlannedTrials(tune.search.Searcher):
    def __init__(self, planner: Planner, phase: Phase) -> None:
        super().__init__()
        self._planner, self._phase = planner, phase
        self._keys: dict[str, str] = {}
        self._ended: list[tuple[str, Outcome]] = []

    def suggest(self, trial_id: str) -> dict[str, Order] | str | None:
        planner, phase = self._planner, self._phase
        # Tune swallows what `on_trial_complete` raises, such as a full disk, so outcomes are taken here.
        while self._ended:
            planner.finish(*self._ended.pop(0))
        if (job := planner.take(phase.heavy)) is None:
            return None if self._keys else self.FINISHED
        self._keys[trial_id] = job.spec.key
        cuda = (phase.gpu_share > 0 or phase.workers > 1) and not logical()
        return {"order": Order(job.spec, job.parts, planner.store, Path.cwd(), cuda, phase.workers)}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if key := self._keys.pop(trial_id, None):
            self._ended.append((key, "died" if error or not result else result["outcome"]))

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher for a restore that is never used."""
        return {}


class NewestFirst(FIFOScheduler):
    """Gives a freed worker to the newest trial.

    By default the oldest waiting trial takes it and its own worker, still starting, is killed. With short
    trials that repeats for ever, and one worker does everything.
    """

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        trials = tune_controller.get_trials()
        return trials[-1] if trials and trials[-1].status == Trial.PENDING else None


def run_phase(planner: Planner, phase: Phase) -> None:
    # A trial that trains through Ray Train only waits, and leaves half of its CPU to those workers.
    cpu = 1 if phase.workers == 1 else 0.5
    with planner.store.scratch() as scratch:
        tune.Tuner(
            tune.with_resources(TrialWorker, {"cpu": cpu, "gpu": phase.gpu_share}),
            tune_config=tune.TuneConfig(
                search_alg=PlannedTrials(planner, phase),
                scheduler=NewestFirst(),
                num_samples=-1,
                max_concurrent_trials=phase.slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="sweep",
                storage_path=scratch,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if planner.running or planner.has_work(phase.heavy):
        raise RuntimeError("Ray Tune ended with trials still to run. Run the same command again to resume.")
