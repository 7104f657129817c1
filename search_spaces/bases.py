"""The networks that a candidate can start from: Ultralytics' families, and timm's backbones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .errors import unknown
from .registry import ALIASES
from .slots import STOCK

TIMM = "timm:"
_PURELY_CONVOLUTIONAL = re.compile(
    r"resnet\d+[dt]?|regnetx_\d+|mobilenetv2_\d+d?|mobilenetv4_conv_\w+|convnext_[a-z]+"
)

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
    is_turbo: bool = False
    is_end2end: bool = False  # whether its own head needs no NMS
    is_equivariant: bool = False  # Attention and pooling over a whole map make it false.
    # The stages with no Bottleneck for a block to replace, and what each of them is.
    closed: Mapping[str, str] = field(default_factory=dict)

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
        closed=dict.fromkeys(("p2", "p3", "p4", "p5"), "pretrained"),
    )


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
    )
}


def is_base(name: str) -> bool:
    """Only timm can tell whether it has a backbone, so any plain name after `timm:` passes."""
    return name in BASES or bool(re.fullmatch(rf"{TIMM}\w[\w.-]*", name, re.ASCII))


def base_of(name: str) -> Base:
    if not is_base(name):
        raise unknown("base", name, [*BASES, *ALIASES, f"{TIMM}NAME"])
    return BASES.get(name) or _pretrained(name, name.removeprefix(TIMM))
