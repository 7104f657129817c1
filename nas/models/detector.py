"""A candidate's graph, built as an Ultralytics model."""

import copy
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only
from ultralytics.nn.modules import Conv, ConvTranspose, RepConv, RepVGGDW
from ultralytics.nn.tasks import DetectionModel

from ...results.store.records import Learned
from ...search_spaces.bases import base_of
from ...search_spaces.candidate import Candidate
from ...search_spaces.shape import STRIDE
from ..blocks.fusing import fuse_within
from ..blocks.plugins import is_of_plugin
from ..families.head import FamilyHead
from ..gpus.setup import memory_format
from ..standalone import FILL
from .backbones import Stage
from .from_file import check_places, file_skeleton
from .graph import Graph, routing, with_components
from .layers import build_layers
from .light_neck import light_skeleton
from .yolo import yolo_options, yolo_skeleton

_GREY = FILL / 255  # as around a letterboxed image
_FUSED_BY_ULTRALYTICS = (Conv, ConvTranspose, RepConv, RepVGGDW)


def graph_of(candidate: Candidate) -> Graph:
    base, skeleton = base_of(candidate.base), candidate.check().skeleton
    if base.is_file:
        check_places(candidate)
        bare = file_skeleton(skeleton)
    else:
        nodes = (light_skeleton if base.backbone else yolo_skeleton)(skeleton)
        bare = Graph(base.name, yolo_options(base), nodes)
    return bare._replace(nodes=with_components(bare.nodes, candidate))


class Detector(DetectionModel):
    """Each layer has the name of its node.

    Initial weights depend on the seed and that name alone, so candidates start from the same
    weights wherever they share a layer.
    """

    model: Any  # a Sequential, whose layers carry Ultralytics' routing attributes
    save: list[int]

    def __init__(self, candidate: Candidate, classes: int, seed: int = 0) -> None:
        nn.Module.__init__(self)  # Ultralytics' own would build the layers from a file.
        graph = graph_of(candidate)
        self.candidate, self.nodes = candidate, graph.nodes
        layers = build_layers(graph, classes, seed)
        for number, (layer, reads) in enumerate(
            zip(layers.values(), routing(self.nodes), strict=True)
        ):
            layer.module.i, layer.module.f, layer.module.type = number, reads, layer.kind
        self.model = nn.Sequential(OrderedDict((n, each.module) for n, each in layers.items()))
        read = {name for node in self.nodes for name in node.inputs}
        self.save = [number for number, name in enumerate(layers) if name in read]
        self._coarsest = max(each.stride for each in layers.values())
        self.yaml = {"nc": classes, "channels": 3, "scale": graph.options.scale}
        self.names = {number: str(number) for number in range(classes)}
        self.stride, self.inplace, self.head.inplace = self.head.stride, True, True
        # YOLOv10 and YOLO26 train two heads, and deploy the one that needs no NMS.
        self.end2end = hasattr(self.head, "one2one_cv2")

    @property
    def head(self) -> Any:
        return self.model[-1]

    @property
    def pretrained_stages(self) -> dict[str, Stage]:
        """By node, from the first."""
        return {name: each for name, each in self.model.named_children() if isinstance(each, Stage)}

    def slot(self, name: str) -> Any:
        """The layer that stands in this place."""
        return next(self.model.get_submodule(n.name) for n in self.nodes if n.slot == name)

    def predict(self, x: Tensor, *arguments: Any, **options: Any) -> Any:
        """Inputs come in multiples of 32 pixels, and a network with P6 needs larger ones."""
        if self._coarsest > STRIDE:
            below, beside = (-int(side) % self._coarsest for side in x.shape[2:])
            x = F.pad(x, (0, beside, 0, below), value=_GREY)
        return super().predict(x, *arguments, **options)  # type: ignore[no-untyped-call]

    def detect(self, images: Tensor, *, half: bool = False) -> Tensor:
        """The decoded output. Boxes are decoded in 32 bits, since 16 would round them to pixels."""
        images = images.contiguous(memory_format=memory_format(images.device))
        output: Tensor = self._decoded(self._half_maps(images)) if half else self(images)[0]
        return output

    def _half_maps(self, images: Tensor) -> Any:
        self.head.training = True  # It then does not decode them. Its layers stay in eval mode.
        try:
            with torch.autocast(images.device.type, torch.float16):
                return tree_map_only(Tensor, Tensor.float, self(images))
        finally:
            self.head.training = False

    def _decoded(self, maps: Any) -> Any:
        if isinstance(self.head, FamilyHead):
            return self.head.decode(maps)
        output = self.head._inference(maps.get("one2one" if self.end2end else "one2many", maps))
        return self.head.postprocess(output.mT) if self.end2end else output

    def learned(self) -> Learned:
        found: dict[str, dict[str, float]] = {}
        for node, layer in zip(self.nodes, self.model, strict=True):
            if node.component and (spec := node.component.type.value) and spec.is_learnable:
                for module in layer.modules():
                    if (value := getattr(module, "learned_value", None)) is not None:
                        found.setdefault(spec.name, {})[node.slot or node.name] = value
        return found

    def fused(self) -> "Detector":
        """A copy for deployment: the same outputs, with every training-only branch merged away."""
        deployed = copy.deepcopy(self).eval()
        with torch.no_grad():
            fuse_within(deployed)
            # Ultralytics would put its own forward in the place of a subclass's.
            subclasses = {
                name: each
                for name, each in deployed.named_modules()
                if isinstance(each, _FUSED_BY_ULTRALYTICS) and is_of_plugin(type(each))
            }
            for name in reversed(subclasses):
                deployed.set_submodule(name, nn.Identity())
            deployed.fuse(verbose=False)  # type: ignore[no-untyped-call]
            for name, module in subclasses.items():
                deployed.set_submodule(name, module)
        return deployed.requires_grad_(False)

    folded = fused  # This is its name in the Python API.
