"""A graph in 8-bit integers, by ONNX Runtime's static quantisation."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
from onnxruntime.quantization import QuantType, quant_pre_process, quantize_static

from ..data.dataset import Sample
from ..standalone import Array, Pipeline, as_batch, letterbox, zoom_and_shift

CALIBRATION_IMAGES = 64
# The shares of the weights that stay in 32 bits, to try in turn. A MobileNet's first layers hold
# few weights, but suffer most from rounding.
SPARED_SHARES = (0, 0.1)


def quantized(graph: bytes, training: Sequence[Sample], pipeline: Pipeline, spared: float) -> bytes:
    inputs = ({"images": as_batch(tile)} for tile in _calibration_tiles(training, pipeline))
    with TemporaryDirectory(prefix="fmsd-") as folder:
        prepared, result = Path(folder, "prepared.onnx"), Path(folder, "int8.onnx")
        quant_pre_process(onnx.load_from_string(graph), prepared, skip_symbolic_shape=True)
        layers = onnx.load(prepared).graph
        logging.disable(logging.WARNING)  # It logs advice to the root logger.
        try:
            quantize_static(
                prepared,
                result,
                SimpleNamespace(get_next=lambda: next(inputs, None)),
                per_channel=True,
                # Full-range weights overflow on processors without VNNI, and the line's is unknown.
                reduce_range=True,
                activation_type=QuantType.QUInt8,
                nodes_to_exclude=[*_first_layers(layers, spared), *_decoding(layers)],
            )
        finally:
            logging.disable(logging.NOTSET)
        return result.read_bytes()


def _calibration_tiles(training: Sequence[Sample], pipeline: Pipeline) -> Iterator[Array]:
    """One from each image. Defects set the largest values, so it is the tile nearest to one."""
    good_last = sorted(training, key=lambda sample: not sample.boxes)
    (height, width), corners = pipeline.tile, np.array(pipeline.corners)
    for sample in good_last[:CALIBRATION_IMAGES]:
        zoom, shift = zoom_and_shift(sample.picture.width, sample.picture.height, pipeline.frame)
        box = np.array(sample.boxes[0][1:]) * zoom + shift if sample.boxes else shift
        offsets = 2 * corners + (width, height) - box[:2] - box[2:]
        x, y = corners[np.hypot(*offsets.T).argmin()]
        yield letterbox(sample.picture.decode(), pipeline.frame)[y : y + height, x : x + width]


def _first_layers(graph: onnx.GraphProto, share: float) -> list[str]:
    sizes = {each.name: math.prod(each.dims) for each in graph.initializer}
    totals = np.cumsum([sum(sizes.get(name, 0) for name in node.input) for node in graph.node])
    return [node.name for node in graph.node[: np.searchsorted(totals, share * totals[-1])]]


def _decoding(graph: onnx.GraphProto) -> list[str]:
    """The nodes after the last learnt layers. No one scale fits their pixels and confidences."""
    makers = {output: node for node in graph.node for output in node.output}
    found: dict[str, None] = {}

    def visit(tensors: Iterable[str]) -> None:
        for node in (makers[each] for each in tensors if each in makers):
            # The convolution that turns distributions into distances has no bias.
            is_learnt = node.op_type in ("Conv", "Gemm") and len(node.input) > 2
            if not is_learnt and node.name not in found:
                found[node.name] = None
                visit(node.input)

    visit(output.name for output in graph.output)
    return list(found)
