"""The training loop. All randomness derives from (seed, epoch), so it resumes exactly."""

import copy
import io
import math
import time
import traceback
from collections.abc import Iterator
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import nn
from ultralytics.utils.loss import E2ELoss

from ...results.metrics.average_precision import score
from ...results.metrics.matching import Evaluation
from ...results.store.records import Epoch, Scores, Subset
from ...search_spaces.settings import AUTO
from ...search_spaces.tiling import input_shape
from ..blocks.plugins import use_plugins
from ..data.cache import ImageCache
from ..detection.predictor import Predictor
from ..devices import HALF, describe_environment, threads
from ..models.detector import Detector
from ..models.priors import set_priors
from .augment import Augmentation, training_batch
from .device_loader import DeviceLoader
from .ema import EMA
from .evaluate import evaluate, fit_iou
from .events import Event, Failed, Finished, Job, Progressed
from .memory import prepare_memory
from .optim import Schedule, make_optimizer
from .sampling import Sampler

# Part of every protocol. Raise it with any change that alters a run's result.
TRAINER_VERSION = 2

MAX_GRADIENT_NORM = 10.0
BATCH_NORM_MOMENTUM = 0.03
# From torch's 65,536, overflows would skip most of a short run's warm-up.
INITIAL_LOSS_SCALE = 64.0


def train(job: Job, cache: ImageCache, device: torch.device) -> Iterator[Event]:
    """Yield `Progressed` after each epoch, and end with `Finished` or `Failed`."""
    try:
        with threads(1):  # sums depend on the number of threads, and a result must not
            prepare_memory(device)
            trainer = Trainer(job, cache, device)
            second_epoch_here = len(trainer.curve) + 1
            while not trainer.done:
                if len(trainer.curve) == second_epoch_here:
                    trainer.loader.hold_if_room(job.runs_per_gpu)
                trainer.run_epoch()
                yield Progressed(curve=tuple(trainer.curve), checkpoint=trainer.checkpoint())
            yield trainer.finish()
    except Exception as error:
        is_sure = isinstance(error, FloatingPointError) and device.type == "cpu"
        environment = describe_environment(device) if is_sure else None
        yield Failed(cause=_cause(error), log=traceback.format_exc(), repeats_in=environment)


def _cause(error: Exception) -> str:
    # On a CPU, torch raises a plain RuntimeError.
    if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate" in str(error):
        return "out of memory; try a lower batch or imgsz, or fewer runs at once"
    if isinstance(error, FloatingPointError):
        return str(error)
    return f"{type(error).__name__}: {error}".splitlines()[0]


class Trainer:
    def __init__(self, job: Job, cache: ImageCache, device: torch.device) -> None:
        if job.protocol.trainer_version != TRAINER_VERSION:
            raise RuntimeError("this node's fmsd trains differently; install the driver's version")
        self.seed, self.loader = job.seed, DeviceLoader(cache, device)
        self.settings = settings = job.settings
        self.half = job.protocol.precision == HALF
        use_plugins(job.plugins)
        self.model = Detector(job.candidate, cache.classes, job.seed)
        set_priors(self.model.head, settings.cls_prior, settings.box_prior)
        if job.initial_weights:
            self.model.load_state_dict(_deserialise(job.initial_weights), strict=False)
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.model.args = SimpleNamespace(**dict(settings))  # type: ignore[assignment]
        for stage in [*self.model.pretrained_stages.values()][: settings.frozen_stages]:
            stage.eval().requires_grad_(False)
        self._norms = [each for each in self.model.modules() if isinstance(each, nn.BatchNorm2d)]
        self.optimizer = make_optimizer(self.model, settings)
        self._parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
        self.average = EMA(self.model, settings)
        self.scaler = torch.GradScaler(device.type, INITIAL_LOSS_SCALE, enabled=self.half)
        self.sampler = Sampler(cache, settings)
        self.schedule = Schedule(settings, self.sampler.steps)
        self.curve: list[Epoch] = []
        self.best_weights: dict[str, Any] = {}
        # The last epoch is usually the one that is kept, and is then validated only once.
        self._last: tuple[Predictor, Evaluation] | None = None
        if job.checkpoint:
            self._restore(job.checkpoint)

    @property
    def best_epoch(self) -> int:
        """The later of equals, so that a score that is still zero uses up no patience."""
        scores = {e.number: e.val.of(self.settings.best_by) for e in reversed(self.curve) if e.val}
        return max(scores, key=scores.__getitem__, default=0)

    @property
    def kept_epoch(self) -> int:
        return len(self.curve) if self.settings.keep == "last" else self.best_epoch

    @property
    def done(self) -> bool:
        trained, patience = len(self.curve), self.settings.patience
        is_due = trained and patience and self.settings.validates_after(trained)
        out_of_patience = bool(is_due and trained - self.best_epoch >= patience)
        return trained >= self.settings.epochs or out_of_patience

    def predictor(self, model: Detector) -> Predictor:
        return Predictor.of(model, input_shape(model.candidate, self.settings), self.settings)

    def run_epoch(self) -> None:
        started, number = time.perf_counter(), len(self.curve) + 1
        loss, classes = self.fit(len(self.curve)), self.loader.cache.classes
        # The last step can ruin the weights after the last loss, and that must not score as 0.
        if not (math.isfinite(loss) and self.average.is_finite()):
            raise FloatingPointError(f"the loss became NaN in epoch {number}; try a lower lr0")
        val = None
        if number == self.settings.epochs:
            self._last = self._as_deployed()
            val = score(self._last[1], classes)
        elif self.settings.validates_after(number):
            predictor = self.predictor(self.average.model)
            val = score(evaluate(predictor, self.loader, Subset.VAL), classes)
        seconds = time.perf_counter() - started
        self.curve.append(Epoch(number=number, loss=loss, val=val, seconds=seconds))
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
        """The fused moving average, with the IoU of its NMS settled, and its validation."""
        predictor = self.predictor(self.average.model.fused())
        if self.settings.iou == AUTO:
            return fit_iou(predictor, self.loader)
        return predictor, evaluate(predictor, self.loader, Subset.VAL)

    def fit(self, epoch: int) -> float:
        """One epoch's steps. Returns the mean loss for one image."""
        amounts = Augmentation.of(self.settings, self.sampler.passes, epoch)
        batches = self.sampler.steps
        device, rng = self.loader.device, np.random.default_rng([self.seed, epoch])
        torch.manual_seed(self.seed * 1_000_003 + epoch)  # for a plug-in's dropout
        criterion = self._criterion(epoch)
        total, images, unstepped = torch.zeros((), device=device), 0, 0
        for index, windows in enumerate(self.sampler.epoch(rng)):
            number, images = epoch * batches + index, images + len(windows.images)
            batch = training_batch(self.loader, self.sampler, windows, amounts, rng)
            self._warm_batch_norm(number)
            with torch.autocast(device.type, torch.float16, enabled=self.half):
                loss = criterion(self.model(batch["img"]), batch)[0].sum()
            self.scaler.scale(loss).backward()
            total += loss.detach()
            unstepped += 1
            # An epoch ends on a step, so that a checkpoint need hold no gradients.
            if unstepped >= self.schedule.accumulation(number) or index == batches - 1:
                self._step(number)
                unstepped = 0
        return total.item() / images

    def _step(self, batch: int) -> None:
        self.schedule.apply(self.optimizer, batch)
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad(set_to_none=False)
        self.average.update()

    def _criterion(self, epoch: int) -> Any:
        """The base's own loss. A two-headed one shifts its weight from epoch to epoch."""
        criterion = self.model.init_criterion()
        if isinstance(criterion, E2ELoss):
            for _ in range(epoch):
                criterion.update()
        return criterion

    def _warm_batch_norm(self, batch: int) -> None:
        """Let the first batches replace BatchNorm's initial statistics instead of diluting them.

        Otherwise those swamp the real ones, and validation reads zero, for over a hundred batches.
        """
        for norm in self._norms:
            norm.momentum = max(BATCH_NORM_MOMENTUM, 10 / (batch + 10))

    def _stateful(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "average": self.average.model,
            "optimizer": self.optimizer,
            "scaler": self.scaler,
        }

    def checkpoint(self) -> bytes:
        return _serialise(
            {name: part.state_dict() for name, part in self._stateful().items()}
            | {
                "updates": self.average.updates,
                "best_weights": self.best_weights,
                "curve": [asdict(epoch) for epoch in self.curve],
            }
        )

    def _restore(self, checkpoint: bytes) -> None:
        state = _deserialise(checkpoint)
        # They hold nothing learnt, and name the kernels of the device that saved them.
        state["optimizer"]["param_groups"] = self.optimizer.state_dict()["param_groups"]
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])
        self.average.updates, self.best_weights = state["updates"], state["best_weights"]
        self.curve = [Epoch(**e | {"val": e["val"] and Scores(**e["val"])}) for e in state["curve"]]


def _serialise(state: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def _deserialise(state: bytes) -> Any:
    return torch.load(io.BytesIO(state), map_location="cpu", weights_only=True)
