"""Every component that a name may hold: the built-in ones, and users' plug-ins.

To add one, write its file in nas/blocks and register it here. Neck parts apply in this order.
"""

from collections.abc import Iterable

from .components import ComponentType, Kind, Value
from .model_file import files_in_use

BUILT_IN = (
    ComponentType(
        name="sr",
        kind=Kind.REPARAMETERISATION,
        summary="3×3 kernels with the outer taps scaled by den: sr:0.9, sr:learn",
        builder="sr:reweight",
        is_equivariant=True,
        value=Value(
            name="den",
            pattern=r"[\d.]+|learn",
            help="a number or 'learn'",
            default="0.9",
            neutral="1",
            is_learnable=True,
        ),
    ),
    ComponentType(
        name="star",
        kind=Kind.BLOCK,
        summary="The product of two widened views",
        builder="star:Star",
        is_equivariant=True,
    ),
    ComponentType(
        name="star-caa",
        kind=Kind.BLOCK,
        summary="Star with context anchor attention",
        builder="star:StarCAA",
        is_equivariant=True,
    ),
    ComponentType(
        name="cfc",
        kind=Kind.NECK,
        summary="Context calibration of the deepest level",
        builder="csfcn:CFC",
        reads=(-1,),
    ),
    ComponentType(
        name="sfc",
        kind=Kind.NECK,
        summary="Spatial calibration of the finest level, by the deepest",
        builder="csfcn:SFC",
        reads=(0, -1),
    ),
    ComponentType(
        name="lscd",
        kind=Kind.HEAD,
        summary="A head shared by all levels",
        builder="shared_head:LSCD",
    ),
    ComponentType(
        name="lsdecd",
        kind=Kind.HEAD,
        summary="The shared head with detail-enhanced convolutions",
        builder="shared_head:LSDECD",
    ),
    *(
        ComponentType(
            name=name, kind=Kind.BOX_LOSS, summary=summary, builder=f"box_losses:{builder}"
        )
        for name, builder, summary in (
            ("ciou", "CIoU", "Complete IoU, the stock loss"),
            ("eiou", "EIoU", "Efficient IoU: compares widths and heights, and not their ratio"),
            ("siou", "SIoU", "SCYLLA-IoU: allows for the angle between the centres"),
            ("wiou", "WiseIoU", "Wise-IoU v3: learns most from boxes of middling quality"),
            ("nwd", "NWD", "Normalised Wasserstein distance, for tiny boxes"),
        )
    ),
)

ALIASES = {
    "fmsd-yolo12": "yolo12n-turbo+sr:0.9@p2,p3,bu5+cfc+sfc+lsdecd",
    "scd-yolo": "yolo11n+star-caa@all+lsdecd",
}

COMPONENTS = {each.name: each for each in BUILT_IN}  # with those of the plug-ins in use


def register_plugins(types: Iterable[ComponentType]) -> None:
    """Make these known, and forget those of earlier plug-ins."""
    COMPONENTS.clear()
    COMPONENTS.update((each.name, each) for each in (*BUILT_IN, *types))


def names_of(*kinds: Kind) -> list[str]:
    return [name for name, each in COMPONENTS.items() if each.kind in kinds]


def is_equivariant_part(name: str) -> bool:
    """A plug-in may not be."""
    return name in COMPONENTS and COMPONENTS[name].is_equivariant


def revisions() -> dict[str, str]:
    """The hash of each model file in use, and that of the code of each plug-in's component."""
    files = files_in_use()
    return {each.name: each.revision for each in files} | {
        name: each.revision
        for name, each in COMPONENTS.items()
        if each.revision and (each.kind is not Kind.MODULE or any(name in f.names for f in files))
    }


def learnable_values() -> dict[str, Value]:
    values = (each.value for each in COMPONENTS.values())
    return {value.name: value for value in values if value and value.is_learnable}
