"""Train runs in parallel, as Ray Tune trials.

Jobs go out and events come back through Ray's object store, so a worker touches no file.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
import torch
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from ...results.records import Epoch, Run, Status
from ...search_spaces.architecture import Architecture
from ...search_spaces.recipe import Metric
from ..data.pack import Pack
from ..recorder import Recorder
from ..training.loop import Failed, Progressed, train
from .local_ray import local_ray

# Shown each run after each epoch. To stop it, it answers with where the run was heading.
Referee = Callable[[Run, Sequence[Epoch]], Mapping[Metric, float]]


class _TimeIsUp(Exception):
    pass


def train_all(
    wanted: Iterator[tuple[Architecture, int]],
    recorder: Recorder,
    *,
    time_is_up: Callable[[], bool],
    referee: Referee = lambda *_: {},
) -> None:
    """Train each (architecture, seed). The next is drawn only once a GPU or a core is free."""
    devices, pack = recorder.experiment.devices, recorder.pack
    with local_ray(devices) as scratch, suppress(_TimeIsUp):
        trial = tune.with_parameters(_trial, pack=pack, device="cuda" if devices.gpus else "cpu")
        tune.Tuner(
            tune.with_resources(trial, {"cpu": 1, "gpu": 1 if devices.gpus else 0}),
            tune_config=tune.TuneConfig(
                search_alg=_Queue(wanted, recorder),
                scheduler=_Scheduler(recorder, referee),
                num_samples=-1,
                max_concurrent_trials=devices.slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="trials",
                storage_path=str(scratch),
                callbacks=[_Watch(recorder, time_is_up)],
                verbose=0,
            ),
        ).fit()
    recorder.stop_running("out of time")


def _trial(config: dict[str, Any], pack: Pack, device: str) -> None:
    for event in train(ray.get(config["job"]), pack, torch.device(device)):
        # Tune prints a line, however silenced, for a trial whose last result is left empty.
        tune.report({"events": [ray.put(event)], "kind": type(event).__name__})


class _Unsaved:
    """Tune pickles its helpers to resume from. fmsd resumes from the ledger instead."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Queue(_Unsaved, Searcher):
    def __init__(self, wanted: Iterator[tuple[Architecture, int]], recorder: Recorder) -> None:
        super().__init__()
        self._wanted, self._recorder = wanted, recorder

    def suggest(self, trial_id: str) -> Any:
        if (next_run := next(self._wanted, None)) is None:
            return Searcher.FINISHED
        job = self._recorder.start(*next_run)
        return {"run": job.run_id, "job": ray.put(job)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Whoever proposes the runs learns of their results from the ledger."""


class _Scheduler(_Unsaved, FIFOScheduler):
    """Saves each epoch before it decides, so that a run which it stops can be continued."""

    def __init__(self, recorder: Recorder, referee: Referee) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._recorder, self._referee = recorder, referee

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        # Popped, because Tune keeps a trial's last result, and with it whatever that refers to.
        event = ray.get(result["events"].pop())
        run = self._recorder.record(trial.config["run"], event)
        if isinstance(event, Progressed) and (forecast := self._referee(run, event.curve)):
            self._recorder.stop_early(run, forecast)
            return self.STOP
        return self.CONTINUE


class _Watch(_Unsaved, tune.Callback):
    def __init__(self, recorder: Recorder, time_is_up: Callable[[], bool]) -> None:
        self._recorder, self._time_is_up = recorder, time_is_up

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        if self._time_is_up():
            raise _TimeIsUp  # Tune's own stoppers would wait for each worker's epoch to end

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        run = self._recorder.runs[trial.config["run"]]
        if run.status is Status.RUNNING:
            cause = "its worker died, perhaps for want of memory"
            self._recorder.record(run.id, Failed(cause=cause, log=str(trial.get_error())))
