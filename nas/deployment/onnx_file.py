"""An ONNX file that says how to use it: to stock Ultralytics, to any program and to fmsd.

Nothing here imports torch, so that `predict` starts at once.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from ...results.metrics.thresholds import Threshold
from ...results.store.records import PixelRange
from ...search_spaces.errors import InputError
from ...search_spaces.settings import Settings
from ...search_spaces.shape import STRIDE, Shape
from ..runtimes.pipeline import pipeline_of
from ..runtimes.session import open_session
from ..standalone import CHECKSUM_ENTRY, Detector, Pipeline, is_sealed, network_of, sealed

_OWN_KEY = "fmsd"
_HASH_DIGITS = 8  # of an image's hash; more would make a small model's file much larger


class Card(BaseModel):
    """What fmsd reads back."""

    run: str
    classes: tuple[str, ...]
    settings: Settings
    white_levels: tuple[int | float, ...]
    end2end: bool
    threshold: Threshold
    # Files of release 0.1 lack the rest.
    architecture: str | None = None
    seed: int | None = None
    black_level: float = 0
    lowest_median: float | None = None
    input: Shape | None = None
    has_checksum: bool = False
    trained_on: Sequence[str] = ()  # images, each by its `short_hash`
    chose_by: Sequence[str] = ()

    @property
    def pixel_range(self) -> PixelRange:
        return PixelRange(
            black_level=self.black_level,
            white_levels=self.white_levels,
            lowest_median=self.lowest_median,
        )

    @property
    def tile(self) -> Shape:
        return self.input or self.settings.frame

    @property
    def pipeline(self) -> Pipeline:
        return pipeline_of(
            self.settings,
            self.tile,
            end2end=self.end2end,
            threshold=self.threshold.value,
            classes=self.classes,
            scale=self.pixel_range,
        )


def short_hash(digest: str) -> str:
    return digest[:_HASH_DIGITS]


@dataclass(frozen=True)
class ExportedFile:
    path: Path
    content: bytes
    card: Card

    @classmethod
    def of(cls, path: Path, graph: bytes, card: Card, description: str) -> Self:
        import onnx  # It takes most of a second, so only writing a file uses it.

        model, card = onnx.load_from_string(graph), card.model_copy(update={"has_checksum": True})
        metadata = {
            "description": description,
            "author": f"fmsd {version('fmsd')}",
            "version": version("ultralytics"),
            "license": "AGPL-3.0-or-later",
            "task": "detect",
            "stride": STRIDE,
            "batch": 1,
            "channels": 3,
            "imgsz": list(card.tile),
            "names": dict(enumerate(card.classes)),
            "end2end": card.end2end,
            "conf": card.threshold.value,
            "iou": card.settings.iou,
            "max_det": card.settings.max_det,
            "pipeline": json.dumps(asdict(card.pipeline)),
            _OWN_KEY: card.model_dump_json(),
        }
        onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        return cls(path, sealed(model.SerializeToString()), card)

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"There is no {path}. 'fmsd export' writes one.")
        is_whole = is_sealed(content := path.read_bytes())
        if CHECKSUM_ENTRY in content and not is_whole:
            raise _damaged(path)
        try:
            metadata = open_session(content, 1).get_modelmeta().custom_metadata_map
            card = Card.model_validate_json(metadata[_OWN_KEY])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise _damaged(path) from error
        if card.has_checksum and not is_whole:
            raise _damaged(path)
        return cls(path, content, card)

    @property
    def warnings(self) -> list[str]:
        if self.card.has_checksum:
            return []
        return [
            f"{self.path} has no checksum, so damage to it would go unnoticed. Export it again."
        ]

    def session(self, threads: int, device: str = "cpu") -> Any:
        return open_session(self.content, threads, _gpu_named(device))

    def detector(self, threads: int, device: str = "cpu") -> Detector:
        return Detector(network_of(self.session(threads, device)), self.card.pipeline)


def _gpu_named(device: str) -> int | None:
    """The usual ONNX Runtime has no GPU, so only a user's own choice asks for one."""
    if device.lower().strip() in ("auto", "cpu"):
        return None
    from ..devices import Devices

    return Devices.parse(device).first.index


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a file as 'fmsd export' wrote it. Export the model again."
    )
