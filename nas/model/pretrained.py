"""Weights to start from: Ultralytics' checkpoints, or an earlier run's."""

import io
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self
from zipfile import is_zipfile

import torch
from torch import Tensor
from ultralytics.nn.tasks import torch_safe_load
from ultralytics.utils.downloads import attempt_download_asset

from ...results.records import COCO, Run, Side, Split, Status
from ...results.storage import is_intact_archive, write
from ...results.workspace import Workspace
from ...search_spaces.architecture import Architecture
from ...search_spaces.errors import InputError
from ..data.dataset import Dataset, Sample
from ..data.images import digest
from ..data.known_images import KnownImages
from .detector import Detector

Weights = Mapping[str, Tensor]
# Ultralytics' name for a base's COCO weights, where it is not the base's own.
_ASSETS = {"yolo12n-turbo": "yolo12n", "yolov5n": "yolov5nu", "yolov6n": None}
_LEAST_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class Pretrained:
    """What `--weights` names. Each architecture starts from the one that fits its base best."""

    workspace: Workspace
    classes: int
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
                    run, known, dataset.on(split, Side.VAL) + dataset.on(split, Side.TEST)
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

    def start_of(self, architecture: Architecture) -> tuple[bytes | None, float | None]:
        """Every tensor that fits it, as a state dict, and the share of its parameters in them."""
        if not self.key:
            return None, None
        model = Detector(architecture, self.classes)
        weights = _fitting(self._for_base(architecture.base), model)
        torch.save(weights, buffer := io.BytesIO())
        return buffer.getvalue(), _share(weights, model)

    def _for_base(self, base: str) -> Weights:
        if self.coco:
            return read_weights(self._downloaded(base))
        model = _stock(base, self.classes)
        best = max(self.files.values(), key=lambda each: _share(_fitting(each, model), model))
        if _share(_fitting(best, model), model) < _LEAST_SHARE:
            raise InputError(f"Next to nothing in {self.name} fits {base}. Add --weights for it.")
        return best

    def _coco_file(self, base: str) -> Path:
        if (asset := _ASSETS.get(base, base)) is None:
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


def _check_unseen(run: Run, known: KnownImages, held_out: Sequence[Sample]) -> None:
    trained_on = {
        index
        for protocol in known.workspace.lineage(run)
        for index, side in known.sides_in(
            known.workspace.ledger.split_of(protocol), held_out
        ).items()
        if side is Side.TRAIN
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


@cache
def _stock(base: str, classes: int) -> Detector:
    return Detector(Architecture(base=base), classes)


def _fitting(weights: Weights, model: Detector) -> dict[str, Tensor]:
    shapes = {name: each.shape for name, each in model.state_dict().items()}
    return {name: each for name, each in weights.items() if shapes.get(name) == each.shape}


def _share(fitting: Weights, model: Detector) -> float:
    sizes = {name: each.numel() for name, each in model.named_parameters()}
    return sum(size for name, size in sizes.items() if name in fitting) / sum(sizes.values())
