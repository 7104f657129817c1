"""The training loop. All randomness derives from (seed, epoch), so it resumes exactly."""

import copy
import io
import math
import time
import traceback
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from ...results.metrics.average_precision import score
from ...results.metrics.matching import Evaluation
from ...results.store.records import Epoch, Scores, Subset
from ...search_spaces.model_file import use_files
from ...search_spaces.settings import AUTO
from ...search_spaces.tiling import input_shape
from ..blocks.plugins import use_plugins
from ..data.cache import ImageCache
from ..detection.predictor import Predictor
from ..devices import HALF, describe_environment, threads
from ..gpus.health import is_out_of_memory
from ..gpus.setup import memory_format, use
from ..models.detector import Detector
from ..models.priors import set_priors
from .augment import Augmentation, training_batch
from .device_loader import DeviceLoader
from .evaluate import evaluate, fit_iou
from .events import Event, Failed, Finished, Job, Progressed
from .graphs import CudaCapturer
from .hard_negatives import NO_ALARMS, mined
from .memory import prepare_memory
from .optim import Schedule
from .sampling import Sampler
from .step import Step

# Part of every protocol. Raise it with any change that alters a run's result.
TRAINER_VERSION = 2

# The least time between two reports. On a GPU, an epoch can be shorter than its report.
REPORT_SECONDS = {"cpu": 0, "cuda": 5}


def train(job: Job, cache: ImageCache, device: torch.device) -> Iterator[Event]:
    """Yield `Progressed` as epochs end, and end with `Finished` or `Failed`."""
    try:
        with threads(1):  # sums depend on the number of threads, and a result must not
            use(device)
            prepare_memory(device)
            trainer = Trainer(job, replace(cache, subsets=job.fold or cache.subsets), device)
            second_epoch_here, next_report = len(trainer.curve) + 1, -math.inf
            trainer.loader.hold_if_room(job.runs_per_gpu, has_trained=False)
            while not trainer.done:
                if len(trainer.curve) == second_epoch_here:
                    trainer.loader.hold_if_room(job.runs_per_gpu)
                trainer.run_epoch()
                if time.monotonic() >= next_report or trainer.has_news:
                    yield trainer.progress()
                    next_report = time.monotonic() + REPORT_SECONDS[device.type]
            yield trainer.finish()
    except Exception as error:
        yield _failure(error, device)


def _failure(error: Exception, device: torch.device) -> Failed:
    log = traceback.format_exc()
    if isinstance(error, FloatingPointError):
        environment = describe_environment(device) if device.type == "cpu" else None
        return Failed(cause=str(error), log=log, repeats_in=environment)
    if is_out_of_memory(error):
        cause = "out of memory; try a lower batch or imgsz, or fewer runs at once"
        return Failed(cause=cause, log=log, lacked_room=True)
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    # A GPU in exclusive mode says this to its second process.
    return Failed(cause=cause, log=log, lacked_room="busy or unavailable" in cause)


class Trainer:
    def __init__(self, job: Job, cache: ImageCache, device: torch.device) -> None:
        if job.protocol.trainer_version != TRAINER_VERSION:
            raise RuntimeError("this node's fmsd trains differently; install the driver's version")
        self.seed, self.loader = job.seed, DeviceLoader(cache, device)
        self.settings = settings = job.settings
        self.half = job.protocol.precision == HALF
        use_plugins(job.plugins)
        use_files(job.model_files)
        self.model = Detector(job.candidate, cache.classes, job.seed)
        set_priors(self.model.head, settings.cls_prior, settings.box_prior)
        if job.initial_weights:
            self.model.load_state_dict(_deserialise(job.initial_weights), strict=False)
        self.model.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        for stage in [*self.model.pretrained_stages.values()][: settings.frozen_stages]:
            stage.eval().requires_grad_(False)
        self.sampler = Sampler(cache, settings)
        schedule = Schedule(settings, self.sampler.steps)
        capturer = CudaCapturer() if job.cuda_graphs else None
        self.step = Step(self.model, schedule, half=self.half, capturer=capturer)
        self.average = self.step.average
        self.curve: list[Epoch] = []
        self.best_weights: dict[str, Any] = {}
        # The last epoch is usually the one that is kept, and is then validated only once.
        self._last: tuple[Predictor, Evaluation] | None = None
        if job.checkpoint:
            self._restore(job.checkpoint)
        self._clock = time.perf_counter()
        self._told: str | None = None

    @property
    def best_epoch(self) -> int:
        """The later of equals, so that a score that is still zero uses up no patience."""
        scores = {e.number: e.val.of(self.settings.best_by) for e in reversed(self.curve) if e.val}
        return max(scores, key=scores.__getitem__, default=0)

    @property
    def kept_epoch(self) -> int:
        return (self.settings.keep == "best" and self.best_epoch) or len(self.curve)

    @property
    def done(self) -> bool:
        trained, patience = len(self.curve), self.settings.patience
        is_due = trained and patience and self.settings.validates_after(trained)
        out_of_patience = bool(is_due and trained - self.best_epoch >= patience)
        return trained >= self.settings.last_epoch or out_of_patience

    @property
    def has_news(self) -> bool:
        return self.step.graphs.obstacle != self._told

    def predictor(self, model: Detector, *, half: bool = False) -> Predictor:
        shape = input_shape(model.candidate, self.settings)
        return Predictor.of(model, shape, self.settings, half=half)

    def run_epoch(self) -> None:
        """Its time counts from the end of the one before, and so includes reporting and saving."""
        number = len(self.curve) + 1
        loss, classes = self.fit(len(self.curve)), self.loader.cache.classes
        # The last step can ruin the weights after the last loss, and that must not score as 0.
        if not (math.isfinite(loss) and self.average.is_finite()):
            raise FloatingPointError(f"the loss became NaN in epoch {number}; try a lower lr0")
        if self.sampler.wants_alarms and number < self.settings.epochs:
            predictor = self.predictor(self.average.model, half=self.half)
            self.sampler.alarms = mined(self.sampler.alarms, predictor, self.loader, number - 1)
        val, fitted = None, time.perf_counter()
        if number == self.settings.epochs:
            self._last = self._as_deployed()
            val = score(self._last[1], classes)
        elif self.settings.validates_after(number):
            predictor = self.predictor(self.average.model, half=self.half)
            val = score(evaluate(predictor, self.loader, Subset.VAL), classes)
        started, self._clock = self._clock, time.perf_counter()
        seconds, scoring = self._clock - started, self._clock - fitted
        self.curve.append(
            Epoch(number=number, loss=loss, val=val, seconds=seconds, scoring_seconds=scoring)
        )
        if self.kept_epoch == number:
            self.best_weights = copy.deepcopy(self.average.model.state_dict())

    def finish(self) -> Finished:
        """Score the kept epoch as it would be deployed. Only this reads the test split."""
        self.average.model.load_state_dict(self.best_weights)
        is_last = self.kept_epoch == self.settings.epochs
        deployed, val = self._last if self._last and is_last else self._as_deployed()
        return Finished(
            curve=tuple(self.curve),
            best_epoch=self.kept_epoch,
            weights=_serialise({name: each.cpu() for name, each in self.best_weights.items()}),
            evaluations={
                Subset.VAL: val,
                Subset.TEST: evaluate(deployed, self.loader, Subset.TEST),
            },
            iou=float(deployed.settings.iou),
            learned=self.average.model.learned(),
            environment=describe_environment(self.loader.device),
        )

    def _as_deployed(self) -> tuple[Predictor, Evaluation]:
        """The fused moving average in 32 bits, with its NMS settled, and its validation."""
        predictor = self.predictor(self.average.model.fused())
        if self.settings.iou == AUTO:
            return fit_iou(predictor, self.loader)
        return predictor, evaluate(predictor, self.loader, Subset.VAL)

    def fit(self, epoch: int) -> float:
        """One epoch's steps. Returns the mean loss for one image."""
        amounts = Augmentation.of(self.settings, self.sampler.passes, epoch)
        rng, images = np.random.default_rng([self.seed, epoch]), 0
        torch.manual_seed(self.seed * 1_000_003 + epoch)  # for a plug-in's dropout
        self.step.total_loss.zero_()
        for number, windows in enumerate(self.sampler.epoch(rng), epoch * self.sampler.steps):
            self.step(training_batch(self.loader, self.sampler, windows, amounts, rng), number)
            images += len(windows.images)
        return self.step.total_loss.item() / images

    def progress(self) -> Progressed:
        state = self.step.state_dict()
        state |= {"best_weights": self.best_weights, "curve": list(map(asdict, self.curve))}
        state["alarms"] = torch.tensor(self.sampler.alarms)
        obstacle = self.step.graphs.obstacle if self.has_news else None
        self._told = self.step.graphs.obstacle
        news = obstacle and f"{self.model.candidate} trains without CUDA graphs: {obstacle}."
        return Progressed(curve=tuple(self.curve), checkpoint=_serialise(state), news=news)

    def _restore(self, checkpoint: bytes) -> None:
        self.step.load_state_dict(state := _deserialise(checkpoint))
        self.best_weights = state["best_weights"]
        self.sampler.alarms = np.asarray(state.get("alarms", NO_ALARMS))
        self.curve = [Epoch(**e | {"val": e["val"] and Scores(**e["val"])}) for e in state["curve"]]


def _serialise(state: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def _deserialise(state: bytes) -> Any:
    return torch.load(io.BytesIO(state), map_location="cpu", weights_only=True)
