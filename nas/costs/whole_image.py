"""An image's whole way through a detector that has not trained yet, for timing."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from ...search_spaces.settings import Settings
from ...search_spaces.shape import Shape
from .. import standalone
from ..gpus.setup import use
from ..models.detector import Detector
from ..runtimes.onnx import session_on, to_onnx
from ..runtimes.pipeline import pipeline_of
from ..runtimes.torch import Call, for_detector

SURE_CELLS = 20  # about what two defects give


def one_pass(
    model: Detector, shape: Shape, image: Shape, passes: int, device: torch.device, *, in_onnx: bool
) -> Call:
    """With its share of the image's scaling, and as much NMS as a defective part needs."""
    use(device)
    settings = Settings(imgsz=max(shape), aspect=shape.width / shape.height, epochs=1)
    if in_onnx:
        network = standalone.network_of(
            session_on(to_onnx(model, torch.zeros(1, 3, *shape)), device)
        )
    else:
        network = for_detector(model.to(device))

    def finding_defects(tiles: list[standalone.Array]) -> Iterator[standalone.Array]:
        for output in network(tiles):
            (output.T if model.end2end else output)[4, :SURE_CELLS] = 1
            yield output

    deployed = standalone.Detector(
        finding_defects, pipeline_of(settings, shape, end2end=model.end2end)
    )
    pixels = np.full((*(math.ceil(side / math.sqrt(passes)) for side in image), 3), 128, np.uint8)
    return lambda: deployed(pixels)
