"""The networks that a candidate starts from: YOLO families, timm's backbones and model files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .errors import InputError, unknown
from .levels import Levels
from .model_file import MOST_REPEATS, ModelFile, built_in_file, is_model_file, model_file
from .registry import ALIASES, is_equivariant_part
from .slots import ALL_STAGES, STOCK

TIMM = "timm:"
_PURELY_CONVOLUTIONAL = re.compile(
    r"resnet\d+[dt]?|regnetx_\d+|mobilenetv2_\d+d?|mobilenetv4_conv_\w+|convnext_[a-z]+"
)

# Modules that see a defect alike in a crop and in a whole frame.
_EQUIVARIANT = re.compile(
    r"(DW|Ghost|Separable|A)?Conv|C1|C2f?|(Rep|Separable)?C3(Ghost|x|k2)?|Bottleneck|SPP(F|ELAN)?"
    r"|ELAN1|RepNCSPELAN4|ADown|SCDown|CBLinear|CBFuse|Focus|Concat|Timm|(Light)?Detect|YOLOXHead"
    r"|FasterRCNNHead|nn\.(Upsample|ConvTranspose2d|MaxPool2d|ZeroPad2d|Identity)"
)
PRETRAINED = "pretrained"  # why a stage is closed
COMPARATORS = {
    "mobilenetv4-yolo11": "YOLO11n's neck and head on a pretrained MobileNetV4",
    "rt-detr": "RT-DETR on a pretrained ResNet-18",
    "faster-rcnn": "torchvision's Faster R-CNN with an FPN, on a pretrained ResNet-18",
    "yolox-nano": "YOLOX-Nano",
}

_ATTENTION = dict.fromkeys(("p4", "p5"), "an attention stage")
_YOLOV10_CIB_STAGES = {
    "n": "bu5",
    "s": "p5 bu5",
    "m": "p5 bu3 bu4 bu5",
    "b": "p5 td4 bu3 bu4 bu5",
    "l": "p5 td4 bu3 bu4 bu5",
    "x": "p4 p5 td4 bu3 bu4 bu5",
}
_YOLOV6_STAGES = "p2 p3 p4 p5 td4 td3 td2 bu3 bu4 bu5"


@dataclass(frozen=True, kw_only=True)
class Base:
    name: str
    family: str
    scale: str = "n"
    config: str = ""  # Ultralytics' model file
    coco_weights: str | None = None  # Ultralytics' name for them
    backbone: str = ""  # timm's name, for a pretrained backbone
    most_repeats: int  # in any one stage
    is_file: bool = False  # Its places are known only once it is built.
    has_sppf: bool = True
    is_turbo: bool = False
    is_end2end: bool = False  # whether its own head needs no NMS
    is_equivariant: bool = False  # Attention and pooling over a whole map make it false.
    # The stages with no Bottleneck for a block to replace, and what each of them is.
    closed: Mapping[str, str] = field(default_factory=dict)

    def stages(self, levels: Levels) -> tuple[str, ...]:
        """Those that a name may hold."""
        return ALL_STAGES if self.is_file else levels.stages

    def effective_depth(self, option: str) -> str:
        """STOCK for a depth that rounds to the base's own repeats in every stage."""
        changes = option and deepened(self.most_repeats, float(option)) != self.most_repeats
        return option if changes else STOCK


def deepened(repeats: int, depth: float) -> int:
    return max(round(repeats * depth), 1)


def _family(
    family: str,
    scales: str,
    config: str,
    most_repeats: Sequence[int],
    *,
    coco_weights: str | None = "{name}",
    closed: Mapping[str, Mapping[str, str]] | None = None,
    is_turbo: bool = False,
    is_end2end: bool = False,
    is_equivariant: bool = False,
) -> Iterator[Base]:
    """In the patterns, `{}` stands for the scale. `closed` is by scale."""
    for scale, repeats in zip(scales, most_repeats, strict=True):
        yield Base(
            name=(name := family.format(scale)),
            family=family.format("*"),
            scale=scale,
            config=config.format(scale),
            coco_weights=coco_weights and coco_weights.format(scale, name=name),
            most_repeats=repeats,
            closed=(closed or {}).get(scale, {}),
            has_sppf=not family.startswith("yolo12"),
            is_turbo=is_turbo,
            is_end2end=is_end2end,
            is_equivariant=is_equivariant,
        )


def _made_of(module: str, stages: str) -> dict[str, str]:
    return dict.fromkeys(stages.split(), f"made of {module}")


def _pretrained(name: str, backbone: str) -> Base:
    return Base(
        name=name,
        family=name,
        backbone=backbone,
        most_repeats=1,
        is_equivariant=bool(_PURELY_CONVOLUTIONAL.fullmatch(backbone.partition(".")[0])),
        has_sppf=False,
        closed=dict.fromkeys(("p2", "p3", "p4", "p5"), PRETRAINED),
    )


def _of_file(name: str) -> Base:
    return Base(name=name, family=name, most_repeats=MOST_REPEATS, is_file=True)


_USUAL = "nsmlx"
BASES = {
    base.name: base
    for base in (
        *_family("yolo11{}", _USUAL, "11/yolo11.yaml", (1, 1, 1, 2, 2)),
        *_family(
            "yolo12{}",
            _USUAL,
            "12/yolo12.yaml",
            (2, 2, 2, 4, 4),
            closed=dict.fromkeys(_USUAL, _ATTENTION),
        ),
        *_family(
            "yolo12{}-turbo",
            _USUAL,
            "12/yolo12.yaml",
            (2, 2, 2, 4, 4),
            coco_weights="yolo12{}",
            closed=dict.fromkeys(_USUAL, _ATTENTION),
            is_turbo=True,
        ),
        *_family("yolo26{}", _USUAL, "26/yolo26.yaml", (1, 1, 1, 2, 2), is_end2end=True),
        *_family(
            "yolov5{}",
            _USUAL,
            "v5/yolov5.yaml",
            (3, 3, 6, 9, 12),
            coco_weights="{name}u",
            is_equivariant=True,
        ),
        *_family(
            "yolov6{}",
            _USUAL,
            "v6/yolov6.yaml",
            (6, 6, 12, 18, 18),
            coco_weights=None,
            is_equivariant=True,
            closed=dict.fromkeys(_USUAL, _made_of("plain convolutions", _YOLOV6_STAGES)),
        ),
        *_family("yolov8{}", _USUAL, "v8/yolov8.yaml", (2, 2, 4, 6, 6), is_equivariant=True),
        *_family(
            "yolov9{}",
            "tsmc",
            "v9/yolov9{}.yaml",
            (3, 3, 1, 1),
            is_equivariant=True,
            closed=dict.fromkeys("ts", _made_of("ELAN1", "p2")),
        ),
        *_family(
            "yolov10{}",
            "".join(_YOLOV10_CIB_STAGES),
            "v10/yolov10{}.yaml",
            (2, 2, 4, 4, 6, 6),
            is_end2end=True,
            closed={scale: _made_of("CIBs", own) for scale, own in _YOLOV10_CIB_STAGES.items()},
        ),
        _pretrained("mobilenetv4s", "mobilenetv4_conv_small.e2400_r224_in1k"),
        _pretrained("mobilenetv3s", "mobilenetv3_small_100.lamb_in1k"),
        _pretrained("resnet18", "resnet18.a1_in1k"),
        *map(_of_file, COMPARATORS),
    )
}


def is_base(name: str) -> bool:
    """Only timm can tell whether it has a backbone, so any plain name after `timm:` passes."""
    return name in BASES or bool(re.fullmatch(rf"{TIMM}\w[\w.-]*", name, re.ASCII))


def base_of(name: str) -> Base:
    """All that a name needs. No file is read, so a run can be listed without its model file."""
    if is_model_file(name):
        return _of_file(name)
    if not is_base(name):
        raise unknown("base", name, [*BASES, *ALIASES, f"{TIMM}NAME", "FILE.yaml"])
    return BASES.get(name) or _pretrained(name, name.removeprefix(TIMM))


def file_of(name: str) -> ModelFile:
    return built_in_file(name) if name in COMPARATORS else model_file(name)


def timm_name(backbone: str) -> str:
    return (backbone in BASES and BASES[backbone].backbone) or backbone.removeprefix(TIMM)


def inspected(name: str) -> Base:
    """With what its model file says, if it is one."""
    if not (base := base_of(name)).is_file:
        return base
    file = file_of(name)
    if len(backbones := set(map(timm_name, file.backbones))) > 1:
        raise InputError(f"{name} has stages of several pretrained backbones. Keep one.")
    backbone = "".join(backbones)
    is_equivariant = (
        all(_EQUIVARIANT.fullmatch(each) or is_equivariant_part(each) for each in file.names)
        and not any(has_attention(each.module, each.arguments) for each in file.layers)
        and (not backbone or _pretrained(name, backbone).is_equivariant)
    )
    head = file.layers[-1].module
    is_end2end = head in ("v10Detect", "RTDETRDecoder", *["Detect"] * file.options.end2end)
    return replace(base, backbone=backbone, is_equivariant=is_equivariant, is_end2end=is_end2end)


def has_attention(module: str, arguments: Sequence[object]) -> bool:
    kind = module.partition("+")[0]
    is_attending_c3k2 = kind == "C3k2" and tuple(arguments[3:4]) == (True,)
    return is_attending_c3k2 or kind in ("C2PSA", "PSA", "A2C2f")
