"""An image's whole way through a detector that has not trained yet, for timing."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...search_spaces.settings import Settings
from ...search_spaces.shape import Shape
from ..detection.predictor import Predictor
from ..gpus.setup import use
from ..models.detector import Detector
from ..runtimes.onnx import onnx_network, to_onnx
from ..runtimes.torch import CPU, Call

DEPLOYED_CONFIDENCE = 0.25  # Ultralytics' own for prediction. Scoring's 0.001 would swamp NMS.
SURE_CELLS = 20  # about what two defects give


def one_pass(
    model: Detector, shape: Shape, image: Shape, passes: int, device: torch.device, *, in_onnx: bool
) -> Call:
    """With its share of the image's scaling, and as much NMS as a defective part needs."""
    use(device)
    settings = Settings(imgsz=max(shape), aspect=shape.width / shape.height, epochs=1)
    if in_onnx:
        network = onnx_network(to_onnx(model, torch.zeros(1, 3, *shape)), device)
        predictor = Predictor(
            network=network, end2end=model.end2end, input=shape, settings=settings, device=CPU
        )
    else:
        predictor = Predictor.of(model.to(device), shape, settings)

    def finding_defects(images: Tensor, max_det: int) -> Tensor:
        output = predictor.network(images, max_det)
        (output.mT if model.end2end else output)[:, 4, :SURE_CELLS] = 1
        return output

    deployed = replace(predictor, network=finding_defects).above(DEPLOYED_CONFIDENCE)
    pixels = np.full((*(math.ceil(side / math.sqrt(passes)) for side in image), 3), 128, np.uint8)
    return lambda: deployed(pixels)
