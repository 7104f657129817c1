"""The weights to start from: a backbone's, a checkpoint, or an earlier run's."""

import io
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import torch
from torch import Tensor
from ultralytics.utils.downloads import attempt_download_asset

from ...results.store.files import checksum, write
from ...results.store.records import COCO, Split, Status, Subset
from ...results.store.workspace import Workspace
from ...search_spaces.bases import inspected
from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import is_model_file
from ..data.dataset import Dataset, Sample
from ..data.splits.known_images import KnownImages
from . import hub
from .backbones import stages_of
from .detector import Detector
from .weights import Weights, read_weights

COCO_HOME = "github.com/ultralytics/assets"
_LEAST_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class Pretrained:
    """Of the files that `--weights` names, each candidate starts from the one that fits it best.

    With no such file, a pretrained backbone starts from the hub's.
    """

    workspace: Workspace
    classes: int
    sources: tuple[str, ...] = ()  # as they were typed
    name: str = ""
    files: Mapping[str, Weights] = field(default_factory=dict)  # by hash
    runs: tuple[str, ...] = ()
    coco: bool = False
    backbones: Mapping[str, Path] = field(default_factory=dict)  # the hub's files, by base

    @classmethod
    def of(cls, sources: Sequence[str], known: KnownImages, dataset: Dataset, split: Split) -> Self:
        workspace = known.workspace
        if COCO in sources and len(set(sources)) > 1:
            raise InputError(f"--weights {COCO} covers every base. Leave the others out.")
        files, runs, names = {}, [], []
        for source in (source for source in sources if source != COCO):
            path = Path(source).expanduser()
            if run := workspace.ledger.run(source) or workspace.ledger.run(path.parent.name):
                path = path if path.is_file() else workspace.weights(run.id)
                if run.status is Status.DONE and path.name == workspace.weights(run.id).name:
                    workspace.read(run, path)
                runs.append(run.id)
            if not path.is_file():
                raise InputError(
                    f"--weights {source}: There is no {path}. Give a .pt or .safetensors file, "
                    f"the id of a finished run that has its weights, or '{COCO}'."
                )
            files[checksum(path.read_bytes())] = read_weights(path)
            names.append(f"run {run.id}" if run else path.name)
        pretrained = cls(
            workspace=workspace,
            sources=tuple(sources),
            classes=len(dataset.classes),
            name="COCO weights" if COCO in sources else ", ".join(names),
            files=dict(sorted(files.items())),
            runs=tuple(runs),
            coco=COCO in sources,
        )
        held_out = dataset.on(split, Subset.VAL) + dataset.on(split, Subset.TEST)
        pretrained.check_unseen(known, held_out)
        return pretrained

    def check_unseen(self, known: KnownImages, held_out: Sequence[Sample]) -> None:
        ledger = self.workspace.ledger
        for run in filter(None, map(ledger.run, self.runs)):
            trained_on = {
                index
                for protocol in self.workspace.lineage(run)
                for index, subset in known.subsets_in(ledger.split_of(protocol), held_out).items()
                if subset in protocol.trains_on
            }
            if seen := len(trained_on):
                raise InputError(
                    f"Run {run.id} has trained on {seen:,} of the images that are held out here, "
                    "which would flatter every score. Use its split with no folds, or other "
                    "--weights."
                )

    @property
    def key(self) -> tuple[str, ...]:
        return (COCO,) if self.coco else tuple(self.files)

    @property
    def backbone_hashes(self) -> dict[str, str]:
        return {base: checksum(path.read_bytes()) for base, path in self.backbones.items()}

    def with_backbones(self, bases: Iterable[str], announce: Callable[[str], None] | None) -> Self:
        """Those that are not in the hub's cache are downloaded, if that can be announced."""
        found = {}
        for base in filter(self._is_from_hub, dict.fromkeys(bases)):
            stages_of(backbone := inspected(base).backbone)  # Nothing useless is downloaded.
            if path := hub.cached(backbone):
                found[base] = path
            elif announce:
                announce(f"Downloading the ImageNet weights of {base}: {hub.address_of(backbone)}")
                found[base] = hub.download(backbone)
        return replace(self, backbones=found)

    def gives_a_start(self, base: str) -> bool:
        return bool(self.key or inspected(base).backbone)

    def pending_download(self, base: str) -> str | None:
        """From where, if the weights of this base are not at hand yet."""
        if self._is_from_hub(base):
            return None if base in self.backbones else hub.address_of(inspected(base).backbone)
        return COCO_HOME if self.coco and not self._coco_file(base).exists() else None

    def fits(self, candidate: Candidate) -> bool:
        """Whether one of the files that were named, if any were, can start it."""
        skeleton = _untrained(candidate.skeleton, self.classes) if self.files else None
        return skeleton is None or any(
            _is_enough(_fitting(_renamed_for(skeleton, each), skeleton), skeleton)
            for each in self.files.values()
        )

    def start_of(self, candidate: Candidate) -> tuple[bytes | None, float | None]:
        """Every tensor that fits it, as a state dict, and the share of its parameters in them."""
        if not self.gives_a_start(candidate.base):
            return None, None
        # A file is chosen for the skeleton, so that the rows of an ablation all start from one.
        skeleton = _untrained(candidate.skeleton, self.classes)
        offered = [_renamed_for(skeleton, each) for each in self._offered(candidate.base)]
        best = max(offered, key=lambda each: _share(_fitting(each, skeleton), skeleton))
        if not _is_enough(_fitting(best, skeleton), skeleton):
            raise InputError(
                f"Too little in {self.name or self.backbones[candidate.base]} fits "
                f"{candidate.skeleton}. Give --weights for it, or leave --weights out."
            )
        model = _untrained(candidate.network, self.classes)
        torch.save(weights := _fitting(best, model), buffer := io.BytesIO())
        return buffer.getvalue(), _share(weights, model)

    def _is_from_hub(self, base: str) -> bool:
        return bool(inspected(base).backbone) and not self.files

    def _offered(self, base: str) -> Iterable[Weights]:
        if self._is_from_hub(base):
            return [read_weights(self.backbones[base])]
        return [read_weights(self._downloaded(base))] if self.coco else self.files.values()

    def _coco_file(self, base: str) -> Path:
        if (asset := inspected(base).coco_weights) is None:
            raise InputError(
                f"Ultralytics has no COCO weights for {base}. Give --weights as files."
            )
        return self.workspace.download(f"{asset}.pt")

    def _downloaded(self, base: str) -> Path:
        if not (path := self._coco_file(base)).exists():
            with tempfile.TemporaryDirectory(prefix="fmsd-") as folder:
                try:
                    fetched = Path(attempt_download_asset(Path(folder, path.name), progress=False))
                    content = fetched.read_bytes()
                except OSError:
                    raise InputError(
                        f"Cannot download {path.name} from {COCO_HOME}. "
                        f"Fetch it elsewhere, and save it as {path}."
                    ) from None
            write(path, content)
        return path


def _untrained(candidate: Candidate, classes: int) -> Detector:
    is_lasting = not (candidate.components or is_model_file(candidate.base))
    return (_skeleton if is_lasting else Detector)(candidate, classes)


@lru_cache(maxsize=4)
def _skeleton(skeleton: Candidate, classes: int) -> Detector:
    return Detector(skeleton, classes)


def _renamed_for(model: Detector, weights: Weights) -> Weights:
    """A classifier's tensors also stand under the names that they have in the detector."""
    return {**weights} | {
        f"model.{node}.{name}": tensor
        for node, stage in model.pretrained_stages.items()
        for name, tensor in stage.own_of(weights).items()
    }


def _is_enough(fitting: Weights, model: Detector) -> bool:
    """No part of a pretrained backbone may be left random."""
    return _share(fitting, model) >= _LEAST_SHARE and all(
        name in fitting
        for node, stage in model.pretrained_stages.items()
        for name, _ in stage.named_parameters(f"model.{node}")
    )


def _fitting(weights: Weights, model: Detector) -> dict[str, Tensor]:
    shapes = {name: each.shape for name, each in model.state_dict().items()}
    return {name: each for name, each in weights.items() if shapes.get(name) == each.shape}


def _share(fitting: Weights, model: Detector) -> float:
    sizes = {name: each.numel() for name, each in model.named_parameters()}
    return sum(size for name, size in sizes.items() if name in fitting) / sum(sizes.values())
