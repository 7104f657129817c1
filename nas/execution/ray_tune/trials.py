"""Train runs in parallel, as Ray Tune trials.

Jobs go out and events come back through Ray's object store, so nodes need share no files.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import ray
import torch
from ray import tune
from ray.exceptions import RayError
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from ....search_spaces.errors import InputError
from ....search_spaces.shape import Shape
from ...devices import Devices
from ...experiment import Wanted
from ...training.events import Failed
from ...training.trainer import train
from ..recorder import Recorder
from ..trial_queue import TrialQueue
from .cluster import joined_where_it_works
from .local import local_ray

NO_NODE_SECONDS = 120  # to wait for one to come back, once all that could train are lost
POLL_SECONDS = 0.02  # for the next job, before Tune turns to the running ones again


class _TimeIsUp(Exception):
    pass


def train_all(
    wanted: Iterator[Wanted],
    recorder: Recorder,
    devices: Devices,
    *,
    time_is_up: Callable[[], bool],
) -> None:
    """The next run is drawn only once a GPU or a core is free."""
    session = joined_where_it_works(devices.cluster) if devices.cluster else local_ray(devices)
    with session as scratch, recorder.preparer() as preparer, suppress(_TimeIsUp):
        queue = TrialQueue(wanted, recorder, devices, preparer)
        driver = _Driver(queue, recorder, time_is_up)
        tune.Tuner(
            _Trial,
            tune_config=tune.TuneConfig(
                search_alg=_Queue(driver),
                num_samples=-1,
                max_concurrent_trials=devices.slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="trials",
                storage_path=str(scratch),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                callbacks=[_Watch(driver)],
                verbose=0,
            ),
        ).fit()
        if driver.error:
            raise driver.error
    recorder.stop_running("out of time")


def _shared_config(recorder: Recorder, shape: Shape) -> dict[str, Any]:
    """Workers on this machine map the pixels from their file, which may be larger than memory."""
    devices, cache = recorder.experiment.devices, recorder.cache(shape)
    shipped = replace(cache, store=cache.pixels) if devices.cluster else cache
    return {"device": "cuda" if devices.trains_on_gpus else "cpu", "cache": ray.put(shipped)}


class _Trial(tune.Trainable):
    """A class, to train in the worker's main thread.

    A function gets a new thread for each trial, and with it another of glibc's heaps to fill.
    """

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        # Ray counts in ten-thousandths, and rounding up would cost each GPU a run.
        share = math.floor(1e4 / config["sharing"]) / 1e4 if config["device"] == "cuda" else 0
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": share}])

    def setup(self, config: dict[str, Any]) -> None:
        self._results = _results(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        return next(self._results, {"done": True})


def _results(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    job, cache = ray.get([config["job"], config["cache"]])
    for event in train(job, cache, torch.device(config["device"])):
        # Tune prints a line, however silenced, for a trial whose last result is left empty.
        yield {"events": [ray.put(event)], "kind": type(event).__name__}
        if isinstance(event, Failed) and config["device"] == "cuda":
            raise RuntimeError("An error can leave CUDA unusable, so this worker is not reused.")


@dataclass
class _Driver:
    """What Tune's two helpers share."""

    queue: TrialQueue
    recorder: Recorder
    time_is_up: Callable[[], bool]
    error: Exception | None = None

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """For the end of Tune's step. Tune would swallow them, or wrap them past recognition."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error


class _Helper:
    def __init__(self, driver: _Driver) -> None:
        super().__init__()
        self._driver = driver

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its helpers to resume from. fmsd resumes from the ledger instead."""
        return {}


class _Queue(_Helper, Searcher):
    def __init__(self, driver: _Driver) -> None:
        super().__init__(driver)
        self._configs: dict[Shape, dict[str, Any]] = {}

    def suggest(self, trial_id: str) -> Any:
        with self._driver.keeping_errors():
            if job := self._driver.queue.next_job(POLL_SECONDS):
                if (shape := job.settings.frame) not in self._configs:
                    self._configs[shape] = _shared_config(self._driver.recorder, shape)
                own = {"run": job.run_id, "job": ray.put(job), "sharing": job.runs_per_gpu}
                return self._configs[shape] | own
        return None if self._driver.queue.is_busy else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Whoever proposes the runs learns of their results from the ledger."""


class _Watch(_Helper, tune.Callback):
    _last_busy: float | None = None

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        if self._driver.error:
            raise self._driver.error
        if self._driver.time_is_up():
            raise _TimeIsUp  # Tune's own stoppers would wait for each worker's epoch to end
        self._check_nodes(trials)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **_: Any
    ) -> None:
        # An event is lost with its worker, whose death the next call then finds.
        with self._driver.keeping_errors(), suppress(RayError):
            # Popped, because Tune keeps a trial's last result, and with it whatever that refers to.
            if events := result.get("events"):
                self._driver.queue.record(trial.config["run"], ray.get(events.pop()))

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **_: Any
    ) -> None:
        with self._driver.keeping_errors():
            self._driver.queue.ended(trial.config["run"], log=str(trial.get_error()))

    on_trial_error = on_trial_complete

    def _check_nodes(self, trials: list[Trial]) -> None:
        if self._last_busy is None or any(
            trial.status == Trial.RUNNING for trial in reversed(trials)
        ):
            self._last_busy = time.monotonic()
        elif time.monotonic() > self._last_busy + NO_NODE_SECONDS:
            self._last_busy = time.monotonic()
            needed = "GPU" if self._driver.recorder.experiment.devices.trains_on_gpus else "CPU"
            if not ray.cluster_resources().get(needed):
                raise InputError(f"The cluster has no {needed} left. Add a node, then repeat this.")
            self._driver.recorder.callback.tell(f"Waiting for a free {needed}…")
