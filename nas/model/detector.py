"""An Ultralytics base with an architecture's parts put in."""

import copy
import io
import zlib
from collections import OrderedDict
from pickle import UnpicklingError
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import Bottleneck, Conv, Detect
from ultralytics.nn.modules.block import AAttn
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import ROOT, YAML
from ultralytics.utils.torch_utils import initialize_weights

from ...results.records import Run
from ...results.workspace import Workspace
from ...search_spaces.architecture import AFTER, STAGES, STOCK, Architecture, Block
from ...search_spaces.errors import InputError
from ..blocks import fold_within
from ..blocks.csfcn import CFC, SFC
from ..blocks.plugins import extends_ultralytics
from ..blocks.registry import block_type, check_architectures, revisions
from ..blocks.shared_head import LSCD, LSDECD
from ..blocks.sr import LEARN, Mask

# Read from inside the package: looked up by name, a file in the working folder would win.
_CONFIGS = {
    "yolo11n": "11/yolo11.yaml",
    "yolo12n": "12/yolo12.yaml",
    "yolo12n-turbo": "12/yolo12.yaml",
    "yolov5n": "v5/yolov5.yaml",
    "yolov6n": "v6/yolov6.yaml",
    "yolov8n": "v8/yolov8.yaml",
    "yolov9t": "v9/yolov9t.yaml",
    "yolov10n": "v10/yolov10n.yaml",
    "yolo26n": "26/yolo26.yaml",
}
_YOLO11_LAYERS = dict(zip(STAGES, (2, 4, 6, 8, 13, 16, 19, 22), strict=True))
_YOLO12_LAYERS = dict(zip(STAGES, (2, 4, 6, 8, 11, 14, 17, 20), strict=True))
STAGE_LAYERS = {
    "yolo11n": _YOLO11_LAYERS,
    "yolo12n": _YOLO12_LAYERS,
    "yolo12n-turbo": _YOLO12_LAYERS,
}
_HEADS: dict[str, type[Detect]] = {STOCK: Detect, "lscd": LSCD, "lsdecd": LSDECD}
_RANDOM_LAYERS = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.Linear)


class Detector(DetectionModel):
    """Layers keep the names that they have in the base, whatever is added around them.

    Initial weights depend on the seed and the layer's name alone, so architectures start from the
    same weights wherever they share a layer.
    """

    model: Any  # a Sequential, whose layers carry Ultralytics' routing attributes
    save: list[int]

    def __init__(self, architecture: Architecture, classes: int, seed: int = 0) -> None:
        self.architecture = architecture
        with torch.random.fork_rng(devices=[]):
            check_architectures([architecture])
            torch.default_generator.manual_seed(seed)
            config = YAML.load(ROOT / "cfg/models" / _CONFIGS[architecture.base])
            config |= {"scale": "n", "nc": classes}
            super().__init__(config, verbose=False)  # type: ignore[no-untyped-call]
            if architecture.base == "yolo12n-turbo":
                self._make_turbo()
            if architecture.cfc or architecture.sfc or architecture.head != STOCK:
                self._rebuild_head(architecture)
            self._place(seed, of_plugins=False)
            self._initialise(seed)
            self._place(seed, of_plugins=True)  # last, so that their own initialisation stands
        # YOLOv10 and YOLO26 train two heads, and deploy the one that needs no NMS.
        self.end2end = hasattr(self.head, "one2one_cv2")

    @property
    def head(self) -> Any:
        return self.model[-1]

    def slot(self, name: str) -> Any:
        """The layer that is a stage, one that follows a stage, `cfc`, `sfc` or `head`."""
        stage = STAGE_LAYERS.get(self.architecture.base, {}).get(name)
        return self.head if name == "head" else self.model.get_submodule(str(stage or name))

    def learned_den(self) -> dict[str, float]:
        return {
            stage: mask.den.item()
            for stage, block in self.architecture.blocks
            for mask in self.slot(stage).modules()
            if isinstance(mask, Mask) and block.value == LEARN
        }

    def folded(self) -> "Detector":
        """A copy for deployment: the same outputs, with no BatchNorm, SR mask or DEConv branch."""
        deployed = copy.deepcopy(self).eval()
        with torch.no_grad():
            fold_within(deployed)
            # Ultralytics would put its own forward in the place of a subclass's.
            subclasses = {n: m for n, m in deployed.named_modules() if extends_ultralytics(m)}
            for name in reversed(subclasses):
                deployed.set_submodule(name, nn.Identity())
            deployed.fuse(verbose=False)  # type: ignore[no-untyped-call]
            for name, module in subclasses.items():
                deployed.set_submodule(name, module)
        return deployed.requires_grad_(False)

    def _make_turbo(self) -> None:
        """The YOLOv12 authors' later release: grouped downsampling, smaller position kernels."""
        for index, groups in ((1, 2), (3, 4)):
            layer = self.model[index]
            width, out = layer.conv.in_channels, layer.conv.out_channels
            layer.conv = nn.Conv2d(width, out, 3, stride=2, padding=1, groups=groups, bias=False)
        for attention in [module for module in self.modules() if isinstance(module, AAttn)]:
            width = attention.all_head_dim
            attention.pe = Conv(width, width, 5, g=width, act=False)

    def _place(self, seed: int, *, of_plugins: bool) -> None:
        for slot, block in self.architecture.blocks:
            if bool(block_type(block).revision) == of_plugins:
                _seed_for(seed, slot)
                if slot.startswith(AFTER):
                    self._follow(self.slot(slot.removeprefix(AFTER)), slot, block)
                else:
                    _fill(self.slot(slot), block)

    def _follow(self, stage: Any, name: str, block: Block) -> None:
        """Insert a layer, and let whatever read the stage read that instead."""
        make, place = block_type(block).make, stage.i
        assert make is not None
        # Wrapped, so that Ultralytics' routing attributes overwrite none of the block's own.
        added: Any = nn.Sequential(make(stage.cv2.conv.out_channels, block.value))
        added.f, added.type = -1, name
        layers = list(self.model.named_children())
        layers.insert(place + 1, (name, added))
        for index, (_, layer) in enumerate(layers):
            reads = [n + (n >= place) for n in ([layer.f] if isinstance(layer.f, int) else layer.f)]
            layer.i, layer.f = index, reads[0] if isinstance(layer.f, int) else reads
        self.save = [n + (n >= place) for n in self.save]
        self.model = nn.Sequential(OrderedDict(layers))

    def _rebuild_head(self, architecture: Architecture) -> None:
        """Put CFC and SFC behind the neck, and a head that fits behind them."""
        *body, (head_name, stock) = self.model.named_children()
        layers = OrderedDict(body)

        def append(name: str, layer: Any, reads: int | list[int]) -> int:
            layer.i, layer.f, layer.type = len(layers), reads, type(layer).__name__
            layers[name] = layer
            self.save.append(layer.i)
            return len(layers) - 1

        p3, p4, p5 = stock.f
        widths = [branch[0].conv.in_channels for branch in stock.cv2]
        if architecture.cfc:
            cfc = CFC(widths[2])
            p5, widths[2] = append("cfc", cfc, p5), cfc.out_channels
        if architecture.sfc:
            p3 = append("sfc", SFC(widths[0], widths[2]), [p3, p5])
        head = _HEADS[architecture.head](nc=stock.nc, ch=widths)
        head.stride = stock.stride
        append(head_name, head, [p3, p4, p5])
        self.model = nn.Sequential(layers)

    def _initialise(self, seed: int) -> None:
        for name, module in self.named_modules():
            if isinstance(module, _RANDOM_LAYERS) and module.weight.requires_grad:
                _seed_for(seed, name)
                module.reset_parameters()
        self.head.bias_init()
        initialize_weights(self)


def load_detector(workspace: Workspace, run: Run, classes: int) -> Detector:
    """A finished run's network at its best epoch, unfolded."""
    for name, revision in run.plugins.items():
        if revisions().get(name) != revision:
            raise InputError(
                f"Run {run.id} needs its block '{name}' as it was then. fmsd runs no code from a "
                f"workspace unasked: read {workspace.plugin(revision)}, then pass it as --plugin."
            )
    model = Detector(run.architecture, classes).eval()
    content = workspace.read(run, path := workspace.weights(run.id))
    try:
        model.load_state_dict(torch.load(io.BytesIO(content), weights_only=True))
    except (EOFError, RuntimeError, UnpicklingError):
        raise InputError(f"{path} is damaged. Delete it, and train that run again.") from None
    return model


def _fill(stage: nn.Module, block: Block) -> None:
    """Put the block in the place of every Bottleneck of the stage, at any depth."""
    found = {name: each for name, each in stage.named_modules() if isinstance(each, Bottleneck)}
    kind = block_type(block)
    kind.adapt(list(found.values()), block.value)
    for name, bottleneck in found.items():
        if kind.make:
            stage.set_submodule(name, kind.make(bottleneck.cv1.conv.in_channels, block.value))


def _seed_for(seed: int, name: str) -> None:
    torch.default_generator.manual_seed(zlib.crc32(f"{seed} {name}".encode()))
