"""Data, a recipe and devices, resolved into the protocol that a command's runs share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import torch

from ..results.records import SYNTHETIC, Bench, Protocol, Run, Side, Split, Status
from ..results.speeds import FpsMethod, Speeds
from ..results.workspace import DEFAULT_ROOT, Workspace
from ..search_spaces.architecture import Architecture
from ..search_spaces.errors import InputError
from ..search_spaces.recipe import CPU_RECIPE, GPU_RECIPE, Recipe
from .blocks.plugins import Plugin, use_plugins
from .blocks.registry import revisions
from .data.dataset import Dataset, Sample, small_defect
from .data.known_images import KnownImages
from .data.progress import Track, unseen
from .data.readers import read_dataset, unmoved
from .data.split import choose_split
from .deadline import NEVER, Deadline
from .devices import HALF, SINGLE, Cluster, Devices, describe_environment, hardware_name
from .model.pretrained import Pretrained
from .model.timing import TORCH, Stopwatch
from .training.loop import ARITHMETIC


@dataclass(frozen=True, kw_only=True)
class Experiment:
    workspace: Workspace
    dataset: Dataset
    split: Split
    protocol: Protocol
    devices: Devices
    fps: FpsMethod
    plugins: tuple[Plugin, ...]
    pretrained: Pretrained

    @classmethod
    def prepare(
        cls,
        workspace: Workspace,
        *,
        data: str | None = None,
        split_file: str | None = None,
        group_by: str | None = None,
        weights: Sequence[str] = (),
        plugins: Sequence[Plugin] = (),
        recipe: str | None = None,
        gpu_recipe: str = GPU_RECIPE,
        changes: Sequence[str] = (),
        device: str = "auto",
        runs_per_gpu: int = 1,
        address: str | None = None,
        fps: FpsMethod = FpsMethod.NETWORK,
        track: Track = unseen,
    ) -> Self:
        """Check all the input and fill in the defaults. Writes nothing."""
        devices = Devices.choose(device, runs_per_gpu, _survey(address) if address else None)
        source = _last_real_data(workspace) if data is None else data
        if recipe is None:
            recipe = gpu_recipe if devices.trains_on_gpus and source != SYNTHETIC else CPU_RECIPE
        _check_outside(workspace, source)
        unresolved = Recipe.load(recipe, changes)
        dataset, stored = read_dataset(source, track), workspace.ledger.splits()
        known_images = KnownImages(workspace, track)
        split = choose_split(
            dataset,
            stored,
            file=split_file,
            group_by=group_by,
            recognise=known_images.sides_in,
            track=track,
        )
        pretrained = Pretrained.of(weights, known_images, dataset, split)
        training = dataset.on(split, Side.TRAIN)
        settings = unresolved.resolve(
            small_defect=small_defect(training),
            training_images=len(training),
            most_boxes=dataset.most_boxes,
        )
        protocol = Protocol(
            data=dataset.fingerprint,
            split=split.key,
            settings=settings,
            precision=HALF if devices.trains_on_gpus and settings.amp else SINGLE,
            arithmetic=ARITHMETIC,
            weights=pretrained.key,
            options=(
                *("--data", dataset.source, "--recipe", recipe),
                *chain(*(("--set", change) for change in changes)),
                *chain(*(("--weights", each) for each in weights)),
                *chain(*(("--plugin", plugin.path) for plugin in plugins)),
            ),
            weights_name=pretrained.name,
            parents=pretrained.runs,
            pixel_range=dataset.pixel_range,
            data_name=dataset.name,
            data_source=dataset.source,
            classes=dataset.classes,
            recipe_name=" ".join([Path(recipe).stem, *changes]),
        )
        use_plugins(plugins)
        known = next((p.plugins for p in workspace.ledger.protocols() if p.key == protocol.key), {})
        return cls(
            workspace=workspace,
            dataset=dataset,
            split=split,
            protocol=replace(protocol, plugins={**known, **revisions()}),
            plugins=tuple(plugins),
            pretrained=pretrained,
            devices=devices,
            fps=fps,
        )

    @property
    def bench(self) -> Bench:
        return Bench(
            hardware=hardware_name(self.devices.first),
            runtime=TORCH,
            imgsz=self.protocol.settings.imgsz,
            batch=self.fps.batch,
            classes=len(self.protocol.classes),
        )

    def on(self, side: Side) -> list[Sample]:
        return self.dataset.on(self.split, side)

    def stopwatch(self, deadline: Deadline = NEVER) -> Stopwatch:
        return Stopwatch(bench=self.bench, device=self.devices.first, deadline=deadline)

    def speeds(self) -> Speeds:
        return Speeds.on(self.bench, self.workspace.ledger.timings(self.protocol))

    def runs(self) -> list[Run]:
        return self.workspace.ledger.current_runs(self.protocol)

    def run(self, architecture: Architecture, seed: int) -> Run | None:
        return self.workspace.ledger.run(self.protocol.run_id(architecture, seed))

    def is_over(self, run: Run | None) -> bool:
        """Whether it is done, or has failed and would only fail in the same way again."""
        if run and run.status is Status.FAILED and run.fails_again:
            here = describe_environment(torch.device("cpu"))
            return not self.devices.trains_on_gpus and run.environment == here
        return run is not None and run.status is Status.DONE

    def to_train(
        self, wanted: Iterable[tuple[Architecture, int]], *, for_weights: bool = False
    ) -> list[tuple[Architecture, int]]:
        """Those that are not over, or that have lost a file which is needed now."""

        def is_usable(run: Run) -> bool:
            files = [self.workspace.evaluation(run.id, side) for side in (Side.VAL, Side.TEST)]
            files += [self.workspace.weights(run.id)] if for_weights else []
            return run.status is Status.FAILED or all(
                self.workspace.is_intact(run, f) for f in files
            )

        runs = {each: self.run(*each) for each in wanted}
        return [
            each for each, run in runs.items() if not (run and self.is_over(run) and is_usable(run))
        ]

    def failed(self, wanted: Iterable[tuple[Architecture, int]]) -> list[Run]:
        runs = (self.run(*each) for each in wanted)
        return [run for run in runs if run and run.status is Status.FAILED]


def _survey(address: str) -> Cluster:
    from .tuning.cluster import survey  # Ray takes seconds to import

    return survey(address)


def _check_outside(workspace: Workspace, source: str) -> None:
    if source not in ("", SYNTHETIC) and Path(source).resolve() == workspace.root.resolve():
        raise InputError(f"The workspace {workspace.root} is the data. Name another --workspace.")
    is_inside = (
        source not in ("", SYNTHETIC) and Path(source).resolve() in workspace.root.resolve().parents
    )
    if is_inside and workspace.root == DEFAULT_ROOT and not workspace.root.exists():
        raise InputError(
            f"The workspace ./{DEFAULT_ROOT} would lie inside the data. "
            "Run this from another folder, or name a --workspace."
        )


def _last_real_data(workspace: Workspace) -> str:
    sources = (protocol.data_source for protocol in workspace.ledger.protocols())
    return unmoved(next((source for source in sources if source != SYNTHETIC), SYNTHETIC))
