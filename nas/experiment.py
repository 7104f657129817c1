"""Data, a recipe and devices, resolved into the protocol that a command's runs share."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import torch

from ..results.costs.frame_rates import FpsMethod, FrameRates, Runtime
from ..results.store.keys import fingerprint
from ..results.store.records import SYNTHETIC, Protocol, Run, Split, Status, Subset, TimingSetup
from ..results.store.workspace import Workspace
from ..search_spaces.candidate import Candidate
from ..search_spaces.errors import InputError
from ..search_spaces.ladder import shortest_budget
from ..search_spaces.model_file import files_in_use
from ..search_spaces.recipe import CPU_RECIPE, GPU_RECIPE, SYNTHETIC_RECIPE, Recipe, read_changes
from ..search_spaces.registry import revisions
from ..search_spaces.rules import DataProfile
from ..search_spaces.settings import Metric, Settings
from ..search_spaces.slots import check_box_loss
from .blocks.plugins import Plugin
from .costs.counts import cost_of
from .costs.latency import LatencyMeter
from .data.dataset import Dataset, Sample
from .data.parallel import unseen
from .data.splits.folds import folds_of
from .data.splits.known_images import KnownImages
from .devices import HALF, SINGLE, Devices, describe_environment, hardware_name
from .execution.deadline import NEVER, Deadline
from .gpus.filling import filled, gpu_bytes, pixels_in_a_step
from .models.checking import try_building
from .models.pretrained import Pretrained
from .training.trainer import TRAINER_VERSION

Wanted = tuple[Candidate, int]  # a run, as its candidate and its seed


class RecipeChoice(NamedTuple):
    """As the user gave it. With no name, the hardware and the data decide."""

    name: str | None = None
    changes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Experiment:
    workspace: Workspace
    dataset: Dataset
    split: Split
    devices: Devices
    fps: FpsMethod
    runtime: Runtime | None = None  # in which whole images are timed, in the place of `fps`
    plugins: tuple[Plugin, ...]
    pretrained: Pretrained
    recipe: RecipeChoice
    # A grid brings its own default recipes.
    default_recipe: str | None = None
    gpu_recipe: str = GPU_RECIPE

    @cached_property
    def settings(self) -> Settings:
        settings = Recipe.load(self._recipe_name).resolve(self.profile, self.recipe.changes)
        check_box_loss(settings.box_loss)
        return settings

    @property
    def _recipe_name(self) -> str:
        usual = self.gpu_recipe if self.devices.trains_on_gpus else CPU_RECIPE
        usual = SYNTHETIC_RECIPE if self.dataset.source == SYNTHETIC else usual
        return self.recipe.name or self.default_recipe or usual

    @cached_property
    def folds(self) -> list[Split]:
        if self.settings.folds and self.pretrained.runs:
            samples = self.on(Subset.TRAIN)  # which the folds hold out too
            self.pretrained.check_unseen(KnownImages(self.workspace, unseen), samples)
        return folds_of(self.dataset, self.split, self.settings.folds)

    def fold_for(self, seed: int) -> Split | None:
        return self.folds[self.settings.fold_of(seed)] if self.settings.folds else None

    @cached_property
    def protocol(self) -> Protocol:
        dataset, settings = self.dataset, self.settings
        recipe, changes = self._recipe_name, self.recipe.changes
        protocol = Protocol.create(
            data=dataset.fingerprint,
            split=self.split.key,
            settings=settings,
            precision=HALF if self.devices.takes_half_precision and settings.amp else SINGLE,
            trainer_version=TRAINER_VERSION,
            weights=self.pretrained.key,
            folds_key=fingerprint([each.key for each in self.folds]) if settings.folds else "",
            options=(
                *("--data", dataset.source),
                *chain(*(("--good", folder) for folder in dataset.good)),
                *("--recipe", recipe),
                *chain(*(("--set", change) for change in changes)),
                *chain(*(("--weights", source) for source in self.pretrained.sources)),
                *chain(*(("--plugin", plugin.path) for plugin in self.plugins)),
            ),
            weights_name=self.pretrained.name,
            parents=self.pretrained.runs,
            pixel_range=dataset.pixel_range,
            data_name=dataset.name,
            data_source=dataset.source,
            good_sources=dataset.good,
            classes=dataset.classes,
            recipe_name=" ".join([Path(recipe).stem, *changes]),
        )
        known = {each.key: each for each in self.workspace.ledger.protocols()}
        stored = known.get(protocol.key, protocol)
        # A model file may have lost its pretrained backbone in an edit.
        scratch = {each.name for each in files_in_use() if not each.backbones}
        backbones = {base: own for base, own in stored.backbones.items() if base not in scratch}
        return replace(
            protocol,
            plugins={**stored.plugins, **revisions()},
            backbones={**backbones, **self.pretrained.backbone_hashes},
        )

    def ready_for(
        self, candidates: Sequence[Candidate], *, dry_run: bool, tell: Callable[[str], None]
    ) -> Self:
        """With their model files read and their backbones' weights, whose hashes run ids hold."""
        try_building(candidates)
        bases = (each.base for each in candidates)
        pretrained = self.pretrained.with_backbones(bases, None if dry_run else tell)
        return (
            replace(self, pretrained=pretrained) if pretrained.backbones or files_in_use() else self
        )

    def sharing_gpus(self, candidates: Sequence[Candidate]) -> Self:
        """Unless the user has said, each GPU trains as many runs as fit of the heaviest."""
        if not self.devices.trains_on_gpus:
            return self
        settings, classes = self.protocol.settings_for, len(self.dataset.classes)
        heaviest = max(
            candidates, key=lambda c: cost_of(c, classes).gflops * pixels_in_a_step(settings(c))
        )
        need = gpu_bytes(
            heaviest, settings(heaviest), classes, half=self.protocol.precision == HALF
        )
        return replace(self, devices=filled(self.devices, need))

    @property
    def timing_setup(self) -> TimingSetup:
        return TimingSetup(
            hardware=hardware_name(self.devices.first),
            runtime=(self.runtime or Runtime.TORCH).label,
            batch=self.fps.batch,
            classes=len(self.dataset.classes),
            image=self.dataset.usual_size if self.runtime else None,
        )

    def with_settings(self, **values: int) -> Self:
        """With these settings, and so under another protocol if any is new."""
        if not (new := {k: v for k, v in values.items() if getattr(self.settings, k) != v}):
            return self
        kept = (each for each in self.recipe.changes if not read_changes([each]).keys() & new)
        changes = (*kept, *(f"{key}={value}" for key, value in new.items()))
        return replace(self, recipe=self.recipe._replace(changes=changes))

    @cached_property
    def profile(self) -> DataProfile:
        return self.dataset.profile(self.split)

    @property
    def shortest_budget(self) -> int:
        return shortest_budget(self.steps_in_epoch(), self.protocol.settings.warmup_epochs)

    def steps_in_epoch(self, settings: Settings | None = None) -> int:
        return (settings or self.protocol.settings).steps_in_epoch(self.profile.training_images)

    def on(self, subset: Subset) -> list[Sample]:
        return self.dataset.on(self.split, subset)

    def check_measurable(self, metric: Metric) -> None:
        held_out = (Subset.VAL, Subset.TEST) if metric is Metric.IMAGE_AUROC else ()
        for subset in held_out:
            if all(sample.boxes for sample in self.on(subset)):
                raise InputError(
                    f"--metric {metric} compares defective images with good ones, and the "
                    f"{subset} split has no good one. Add a folder of them with --good PATH."
                )

    def locked(self, *, dry_run: bool) -> AbstractContextManager[None]:
        """Enter this before planning, or another command could make the plan untrue."""
        return nullcontext() if dry_run else self.workspace.writing()

    def meter(self, deadline: Deadline = NEVER) -> LatencyMeter:
        return LatencyMeter(setup=self.timing_setup, device=self.devices.first, deadline=deadline)

    def frame_rates(self) -> FrameRates:
        return FrameRates.on(self.timing_setup, self.workspace.ledger.timings(self.protocol))

    def runs(self) -> list[Run]:
        return self.workspace.ledger.current_runs(self.protocol)

    def run(self, candidate: Candidate, seed: int) -> Run | None:
        """With the name that it has here, even if it trained under another protocol."""
        run = self.workspace.ledger.run(self.protocol.run_id(candidate, seed))
        return run and run.named(candidate, self.protocol.key)

    def is_over(self, run: Run | None) -> bool:
        """Whether it is done, or has failed and would only fail in the same way again."""
        if run and run.status is Status.FAILED and run.fails_again:
            here = describe_environment(torch.device("cpu"))
            return not self.devices.trains_on_gpus and run.environment == here
        return run is not None and run.status is Status.DONE

    def to_train(self, wanted: Iterable[Wanted], *, for_weights: bool = False) -> list[Wanted]:
        """Those that are not over, or that have lost a file which is needed now."""

        def is_usable(run: Run) -> bool:
            files = [
                self.workspace.evaluation(run.id, subset) for subset in (Subset.VAL, Subset.TEST)
            ]
            files += [self.workspace.weights(run.id)] if for_weights else []
            return run.status is Status.FAILED or all(
                self.workspace.is_intact(run, f) for f in files
            )

        runs = {each: self.run(*each) for each in wanted}
        return [
            each for each, run in runs.items() if not (run and self.is_over(run) and is_usable(run))
        ]
