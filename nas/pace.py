"""How long training will take and how much disk it will fill, known before it starts."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

import torch

from ..results.records import Side, Status
from ..search_spaces.architecture import Architecture
from ..search_spaces.recipe import Metric
from .data.pack import Pack, pack_in_memory
from .devices import threads
from .experiment import Experiment
from .training.evaluate import evaluate
from .training.events import Job
from .training.loop import Trainer

TIMED_STEPS = 3
LONG_ENOUGH_SECONDS = 2  # past this, one timed step will do
BYTES_PER_PARAMETER = 4
BYTES_PER_DETECTION = 24
WEIGHT_COPIES_IN_CHECKPOINT = 5  # live, averaged, best, and the optimiser's two

STARTING_SECONDS = 15  # for Ray and its workers
ENDING_SECONDS = 10  # for Ray to go, and the tables to be printed
BOOTSTRAP_SECONDS_PER_DETECTION = 1e-5  # at one IoU threshold


@dataclass(frozen=True, kw_only=True)
class Pace:
    """Of a typical run, if it uses all of its epochs."""

    experiment: Experiment
    run_seconds: float
    step_seconds: float
    params: float
    from_timed_steps: bool

    def seconds_for(self, runs: int, at_once: int) -> float:
        return math.ceil(runs / at_once) * self.run_seconds + STARTING_SECONDS * (runs > 0)

    def seconds_to_time(self, graphs: int) -> float:
        """A step takes as long as several calls on a batch, and a timing some dozens of those."""
        batches = self.experiment.fps.batch / self.experiment.protocol.settings.batch
        return graphs * (1 + self.step_seconds * (5 + 15 * batches))

    def disk_bytes(self, runs: int, checkpoints: int) -> float:
        experiment, settings = self.experiment, self.experiment.protocol.settings
        images = len(experiment.dataset.samples)
        held_out = images - len(experiment.on(Side.TRAIN))
        is_packed = experiment.workspace.pack(experiment.protocol).exists()
        copies = runs + checkpoints * WEIGHT_COPIES_IN_CHECKPOINT
        return (
            (0 if is_packed else images * 3 * settings.imgsz**2)
            + copies * self.params * BYTES_PER_PARAMETER
            + runs * held_out * settings.max_det * BYTES_PER_DETECTION
        )


def ending_seconds(experiment: Experiment, judged_runs: int, metric: Metric) -> float:
    """What a command needs once its training is over, to put intervals on so many runs."""
    images = max(len(experiment.on(s)) for s in (Side.VAL, Side.TEST))
    detections = judged_runs * images * experiment.protocol.settings.max_det
    thresholds = 3 if metric is Metric.MAP50_95 else 1  # its ten share much of the work
    return ENDING_SECONDS + detections * thresholds * BOOTSTRAP_SECONDS_PER_DETECTION


def estimate_pace(experiment: Experiment, architectures: Sequence[Architecture]) -> Pace | None:
    """From earlier runs on this hardware, or else from a few steps of the first and the last.

    None if those steps fail, which the runs themselves will then explain.
    """
    if known := pace_of_earlier_runs(experiment):
        return known
    if experiment.devices.trains_on_gpus != bool(experiment.devices.gpus):
        return None  # a cluster trains on another kind of device than there is here
    pack = _one_batch(experiment)
    try:
        with threads(1):
            timed = dict.fromkeys([architectures[0], architectures[-1]])
            steps = [_time_steps(experiment, architecture, pack) for architecture in timed]
    except (RuntimeError, MemoryError):
        return None
    finally:
        torch.cuda.empty_cache()
    step, validation, params = map(fmean, zip(*steps, strict=True))
    epoch = step * _batches(experiment, Side.TRAIN) + validation * _batches(experiment, Side.VAL)
    return Pace(
        experiment=experiment,
        # Until some have finished, runs that share a GPU are taken to gain nothing by it.
        run_seconds=epoch * experiment.protocol.settings.epochs * experiment.devices.runs_per_gpu,
        step_seconds=step,
        params=params,
        from_timed_steps=True,
    )


def pace_of_earlier_runs(experiment: Experiment) -> Pace | None:
    hardware = experiment.bench.hardware
    done = [run for run in experiment.runs() if run.status is Status.DONE]
    here = [run for run in done if run.environment.get("hardware") == hardware]
    if not (alike := done if experiment.devices.cluster else here):
        return None
    epoch = sum(run.seconds for run in alike) / sum(run.epochs for run in alike)
    return Pace(
        experiment=experiment,
        run_seconds=epoch * experiment.protocol.settings.epochs,
        step_seconds=epoch / _batches(experiment, Side.TRAIN),
        params=fmean(run.cost.params for run in alike),
        from_timed_steps=False,
    )


def _batches(experiment: Experiment, side: Side) -> float:
    images = len(experiment.on(side))
    return max(images / experiment.protocol.settings.batch, 1)


def _one_batch(experiment: Experiment) -> Pack:
    """The same few training images on every side. It is never written to disk."""
    settings = experiment.protocol.settings
    training = experiment.on(Side.TRAIN)
    few = sorted(training, key=lambda sample: not sample.boxes)[: settings.batch]
    return pack_in_memory(replace(experiment.dataset, samples=tuple(few)), settings.imgsz)


def _time_steps(
    experiment: Experiment, architecture: Architecture, pack: Pack
) -> tuple[float, float, float]:
    """Seconds to train on a batch and to validate one, and the number of parameters."""
    job = Job(
        architecture=architecture, seed=0, protocol=experiment.protocol, plugins=experiment.plugins
    )
    trainer = Trainer(job, pack, experiment.devices.first)
    return (
        _seconds(lambda: trainer.fit(0)),
        _seconds(lambda: evaluate(trainer.average.model, trainer.feed, Side.VAL, trainer.settings)),
        sum(parameter.numel() for parameter in trainer.model.parameters()),
    )


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call allocates, and chooses kernels
    times: list[float] = []
    while len(times) < TIMED_STEPS and sum(times) < LONG_ENOUGH_SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)
