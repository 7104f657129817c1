"""How long an epoch takes, going by a few real training steps."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from statistics import median
from timeit import timeit

import torch

from ...results.store.records import Subset
from ...search_spaces.candidate import Candidate
from ..data.cache import ImageCache, blank_cache
from ..devices import threads
from ..experiment import Experiment
from ..gpus.setup import use
from ..training.evaluate import evaluate
from ..training.events import Job
from ..training.trainer import REPORT_SECONDS, Trainer
from .checkpoints import SAVE_SECONDS

TIMED_STEPS, MIXED_STEPS = 3, 5
LONG_ENOUGH_SECONDS = 0.5  # past this, one timed step will do


def probe_epoch(
    experiment: Experiment, candidate: Candidate, elsewhere: Executor | None
) -> float | None:
    """Its seconds, or None if a step fails. It runs on blank images, and writes nothing."""
    protocol, settings = experiment.protocol, experiment.protocol.settings_for(candidate)
    # Enough steps to meet both sizes of crop, and one batch of images to validate.
    steps = 1 if settings.large_window == settings.window else MIXED_STEPS
    images = max(settings.step_pixels // settings.frame.pixels, 1)
    brief = replace(protocol, settings=settings.model_copy(update={"steps_per_epoch": steps}))
    job = Job(candidate=candidate.network, seed=0, protocol=brief, plugins=experiment.plugins)
    cache = blank_cache(experiment.dataset, experiment.split, settings.frame)
    val, test = (len(cache.subsets[each]) for each in (Subset.VAL, Subset.TEST))
    cache = replace(cache, subsets=cache.subsets | {Subset.VAL: cache.subsets[Subset.VAL][:images]})
    device = experiment.devices.first
    timed = partial(_time_parts, job, cache, device)
    try:
        fit, check, report = elsewhere.submit(timed).result() if elsewhere else timed()
    except (RuntimeError, MemoryError):
        return None
    checked = val / settings.val_period + (val + test) / settings.epochs
    epoch = fit / steps * experiment.steps_in_epoch(settings) + check * checked / min(images, val)
    # A checkpoint takes about as long to write as to make.
    gaps = REPORT_SECONDS[device.type], SAVE_SECONDS
    return epoch + report * sum(epoch / max(epoch, gap) for gap in gaps)


def _time_parts(job: Job, cache: ImageCache, device: torch.device) -> list[float]:
    """Seconds for an epoch's steps, for its validation and for its checkpoint."""
    with threads(1):
        use(device)
        trainer = Trainer(job, cache, device)
        predictor = trainer.predictor(trainer.average.model, half=trainer.half)
        parts = (lambda: trainer.fit(0), lambda: evaluate(predictor, trainer.loader, Subset.VAL))
        return [*map(_seconds, parts), timeit(trainer.progress, number=1)]


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call allocates, and chooses kernels
    times: list[float] = []
    while len(times) < TIMED_STEPS and sum(times) < LONG_ENOUGH_SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)
