"""A finished run's weights, and those to start from: a checkpoint, or an earlier run's."""

import io
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Self
from zipfile import is_zipfile

import torch
from torch import Tensor
from ultralytics.nn.tasks import torch_safe_load
from ultralytics.utils.downloads import attempt_download_asset

from ...results.store.files import is_intact_archive, write
from ...results.store.records import COCO, Run, Split, Status, Subset
from ...results.store.workspace import Workspace
from ...search_spaces.bases import BASES
from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.registry import revisions
from ..data.dataset import Dataset, Sample
from ..data.images import digest
from ..data.splits.known_images import KnownImages
from .detector import Detector

Weights = Mapping[str, Tensor]
_LEAST_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class Pretrained:
    """What `--weights` names. Each candidate starts from the one that fits its base best."""

    workspace: Workspace
    classes: int
    sources: tuple[str, ...] = ()  # as they were typed
    name: str = ""
    files: Mapping[str, Weights] = field(default_factory=dict)  # by hash
    runs: tuple[str, ...] = ()
    coco: bool = False

    @classmethod
    def of(cls, sources: Sequence[str], known: KnownImages, dataset: Dataset, split: Split) -> Self:
        workspace = known.workspace
        if COCO in sources and len(set(sources)) > 1:
            raise InputError(f"--weights {COCO} covers every base. Leave the others out.")
        files, runs, names = {}, [], []
        for source in (source for source in sources if source != COCO):
            path = Path(source).expanduser()
            if run := workspace.ledger.run(source) or workspace.ledger.run(path.parent.name):
                _check_unseen(
                    run, known, dataset.on(split, Subset.VAL) + dataset.on(split, Subset.TEST)
                )
                path = path if path.is_file() else workspace.weights(run.id)
                if run.status is Status.DONE and path.name == workspace.weights(run.id).name:
                    workspace.read(run, path)
                runs.append(run.id)
            if not path.is_file():
                raise InputError(
                    f"--weights {source}: There is no {path}. Give an Ultralytics .pt file, the id "
                    f"of a finished run that has its weights, or '{COCO}'."
                )
            files[digest(path.read_bytes())] = read_weights(path)
            names.append(f"run {run.id}" if run else path.name)
        return cls(
            workspace=workspace,
            sources=tuple(sources),
            classes=len(dataset.classes),
            name="COCO weights" if COCO in sources else ", ".join(names),
            files=dict(sorted(files.items())),
            runs=tuple(runs),
            coco=COCO in sources,
        )

    @property
    def key(self) -> tuple[str, ...]:
        return (COCO,) if self.coco else tuple(self.files)

    def is_at_hand(self, base: str) -> bool:
        return not self.coco or self._coco_file(base).exists()

    def start_of(self, candidate: Candidate) -> tuple[bytes | None, float | None]:
        """Every tensor that fits it, as a state dict, and the share of its parameters in them."""
        if not self.key:
            return None, None
        model = Detector(candidate, self.classes)
        offered = (
            [read_weights(self._downloaded(candidate.base))] if self.coco else self.files.values()
        )
        # A file is chosen for the skeleton, so that the rows of an ablation all start from one.
        skeleton = _skeleton(candidate.skeleton, self.classes)
        best = max(offered, key=lambda each: _share(_fitting(each, skeleton), skeleton))
        if _share(_fitting(best, skeleton), skeleton) < _LEAST_SHARE:
            raise InputError(
                f"Next to nothing in {self.name} fits {candidate.skeleton}. "
                "Give --weights for it, or leave --weights out."
            )
        torch.save(weights := _fitting(best, model), buffer := io.BytesIO())
        return buffer.getvalue(), _share(weights, model)

    def _coco_file(self, base: str) -> Path:
        if (asset := BASES[base].coco_weights) is None:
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
                        f"Cannot download {path.name} from github.com/ultralytics/assets. "
                        f"Fetch it elsewhere, and save it as {path}."
                    ) from None
            write(path, content)
        return path


def load_detector(workspace: Workspace, run: Run, classes: int) -> Detector:
    """A finished run's network at its best epoch, not yet fused."""
    for name, revision in run.plugins.items():
        if revisions().get(name) != revision:
            raise InputError(
                f"Run {run.id} needs its block '{name}' as it was then. fmsd runs no code from a "
                f"workspace unasked: read {workspace.plugin(revision)}, then pass it as --plugin."
            )
    model = Detector(run.candidate, classes).eval()
    content = workspace.read(run, path := workspace.weights(run.id))
    try:
        model.load_state_dict(torch.load(io.BytesIO(content), weights_only=True))
    except (EOFError, RuntimeError, UnpicklingError):
        raise InputError(f"{path} is damaged. Delete it, and train that run again.") from None
    return model


def _check_unseen(run: Run, known: KnownImages, held_out: Sequence[Sample]) -> None:
    trained_on = {
        index
        for protocol in known.workspace.lineage(run)
        for index, subset in known.subsets_in(
            known.workspace.ledger.split_of(protocol), held_out
        ).items()
        if subset is Subset.TRAIN
    }
    if seen := len(trained_on):
        raise InputError(
            f"Run {run.id} has trained on {seen:,} of the images that are held out here, which "
            "would flatter every score. Use its split, or other --weights."
        )


def read_weights(path: Path) -> Weights:
    """Tensors alone: no code in the file is run."""
    if is_zipfile(path) and not is_intact_archive(path.read_bytes()):
        raise InputError(f"{path} is damaged. Replace it with a good copy.")
    with tempfile.TemporaryDirectory(prefix="fmsd-") as folder:
        # Ultralytics rewrites some paths, and looks online for what it then fails to find.
        copy = shutil.copyfile(path, Path(folder, "weights.pt"))
        try:
            content, _ = torch_safe_load(copy, safe_only=True)
            model = content.get("ema") or content.get("model")
            state = model.state_dict() if isinstance(model, torch.nn.Module) else content
            weights = {name: each for name, each in state.items() if isinstance(each, Tensor)}
        except Exception:  # a damaged pickle can raise anything
            weights = {}
    if not weights:
        raise InputError(
            f"{path} is damaged, or holds more than an Ultralytics model, so it is not safe to "
            "read. Give a checkpoint of the stock trainer, or a plain state dict."
        )
    return weights


@lru_cache(maxsize=4)
def _skeleton(skeleton: Candidate, classes: int) -> Detector:
    return Detector(skeleton, classes)


def _fitting(weights: Weights, model: Detector) -> dict[str, Tensor]:
    shapes = {name: each.shape for name, each in model.state_dict().items()}
    return {name: each for name, each in weights.items() if shapes.get(name) == each.shape}


def _share(fitting: Weights, model: Detector) -> float:
    sizes = {name: each.numel() for name, each in model.named_parameters()}
    return sum(size for name, size in sizes.items() if name in fitting) / sum(sizes.values())
