"""How long training will take and how much disk it will fill, known before it starts."""

import heapq
import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, Self

from ...results.store.records import Status, Subset
from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ..costs.counts import cost_of
from ..experiment import Experiment
from ..gpus.apart import apart
from .probe import probe_epoch

BYTES_PER_PARAMETER = 4
BYTES_PER_DETECTION = 24
WEIGHT_COPIES_IN_CHECKPOINT = 5  # live, averaged, best, and the optimiser's two

STARTING_SECONDS, STOPPING_SECONDS = 15, 8  # for Ray and its workers
ENDING_SECONDS = 10  # for Ray to go, and the tables to be printed
BOOTSTRAP_SECONDS_PER_DETECTION = 1e-5  # at one IoU threshold
SIMILAR = 2  # Networks whose work lies within this factor are taken to train equally fast.


class Pace(NamedTuple):
    """How long an epoch took, for a network with this much work in it."""

    work: float
    epoch_seconds: float


@dataclass(frozen=True, kw_only=True)
class TimeEstimate:
    """For runs that use all of their epochs."""

    experiment: Experiment
    paces: Sequence[Pace]
    from_timed_steps: bool = False

    @classmethod
    def of(
        cls, experiment: Experiment, candidates: Sequence[Candidate], also: Sequence[Candidate] = ()
    ) -> Self | None:
        """From earlier runs here, or from a few steps of the lightest and the heaviest candidate.

        None if there is nothing to go by. Steps that fail are for the runs themselves to explain.
        """
        estimate = cls(experiment=experiment, paces=_paces_of_runs(experiment))
        by_work = sorted(candidates, key=lambda each: _work(experiment, each))
        # A cluster can train on another kind of device than there is here.
        can_time = experiment.devices.trains_on_gpus == bool(experiment.devices.gpus)
        devices = experiment.devices
        # Workers need the memory that this process would keep for its CUDA context.
        with apart() if devices.gpus and not devices.in_process else nullcontext() as elsewhere:
            for candidate in (*also, *by_work[:1], *by_work[-1:]) if can_time else ():
                if not estimate._similar(candidate) and (
                    seconds := probe_epoch(experiment, candidate, elsewhere)
                ):
                    pace = Pace(_work(experiment, candidate), seconds)
                    estimate = replace(
                        estimate, paces=[*estimate.paces, pace], from_timed_steps=True
                    )
        return estimate if estimate.paces else None

    def updated(self) -> Self:
        """By the runs that have finished since, if there are any."""
        paces = _paces_of_runs(self.experiment)
        return replace(self, paces=paces, from_timed_steps=False) if paces else self

    def seconds_for(self, candidates: Sequence[Candidate], at_once: int) -> float:
        """To train one run of each."""
        seconds = {each: self.run_seconds(each, len(candidates)) for each in set(candidates)}
        starting = STARTING_SECONDS if seconds else 0
        return makespan(map(seconds.__getitem__, candidates), at_once) + starting

    def run_seconds(self, candidate: Candidate, among: int) -> float:
        """Until some have finished, runs that share a GPU are taken to gain nothing by it."""
        slower = self.experiment.devices.for_runs(among).sharing if self.from_timed_steps else 1
        epochs = self.experiment.protocol.settings_for(candidate).last_epoch
        return slower * epochs * self._epoch_seconds(candidate)

    def seconds_to_time(self, graphs: int) -> float:
        """A step takes as long as several calls on a batch, and a timing some dozens of those."""
        experiment, batch = self.experiment, self.experiment.protocol.settings.batch
        epoch = fmean(pace.epoch_seconds for pace in self.paces)
        step = epoch / experiment.steps_in_epoch()
        return graphs * (1 + step * (5 + 15 * experiment.fps.batch / batch))

    def _epoch_seconds(self, candidate: Candidate) -> float:
        if similar := self._similar(candidate):
            return fmean(pace.epoch_seconds for pace in similar)
        work = _work(self.experiment, candidate)
        nearest = min(self.paces, key=lambda pace: abs(math.log(work / pace.work)))
        return nearest.epoch_seconds * work / nearest.work

    def _similar(self, candidate: Candidate) -> list[Pace]:
        work = _work(self.experiment, candidate)
        return [pace for pace in self.paces if 1 / SIMILAR <= work / pace.work <= SIMILAR]


def makespan(seconds: Iterable[float], at_once: int) -> float:
    """Until all these runs have ended, if each goes to the core or GPU that comes free first."""
    lanes = [0.0] * at_once
    for each in seconds:
        heapq.heapreplace(lanes, lanes[0] + each)
    return max(lanes)


def disk_bytes(experiment: Experiment, candidates: Sequence[Candidate], checkpoints: int) -> float:
    protocol, images = experiment.protocol, len(experiment.dataset.samples)
    shapes = {protocol.settings_for(each).frame for each in candidates}
    uncached = (
        s for s in shapes if not experiment.workspace.image_cache(protocol.data, s).exists()
    )
    params = fmean(cost_of(each, len(protocol.classes)).params for each in set(candidates))
    detections = (images - len(experiment.on(Subset.TRAIN))) * protocol.settings.max_det
    return (
        sum(images * 3 * shape.pixels for shape in uncached)
        + (len(candidates) + checkpoints * WEIGHT_COPIES_IN_CHECKPOINT)
        * params
        * BYTES_PER_PARAMETER
        + len(candidates) * detections * BYTES_PER_DETECTION
    )


def ending_seconds(experiment: Experiment, judged_runs: int, metric: Metric) -> float:
    """What a command needs once its training is over, to put intervals on so many runs."""
    images = max(len(experiment.on(s)) for s in (Subset.VAL, Subset.TEST))
    detections = judged_runs * images * experiment.protocol.settings.max_det
    thresholds = 3 if metric is Metric.MAP50_95 else 1  # Its ten share much of the work.
    return ENDING_SECONDS + detections * thresholds * BOOTSTRAP_SECONDS_PER_DETECTION


def _work(experiment: Experiment, candidate: Candidate) -> float:
    return cost_of(candidate, len(experiment.protocol.classes)).gflops * _pixels(
        experiment, candidate
    )


def _pixels(experiment: Experiment, candidate: Candidate) -> int:
    """That an epoch trains on."""
    settings = experiment.protocol.settings_for(candidate)
    return settings.window.pixels * settings.batch * experiment.steps_in_epoch(settings)


def _paces_of_runs(experiment: Experiment) -> list[Pace]:
    hardware = experiment.timing_setup.hardware
    return [
        Pace(run.cost.gflops * _pixels(experiment, run.candidate), run.seconds / run.epochs)
        for run in experiment.runs()
        if run.status is Status.DONE
        if experiment.devices.cluster or run.environment.get("hardware") == hardware
    ]
