"""Every block, neck part and head that a name may hold: the papers' own, and users' plug-ins.

To add one, write its file in nas/blocks and register it here. Neck parts apply in this order.
"""

from collections.abc import Iterable

from .components import ComponentType, Kind, Value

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


def revisions() -> dict[str, str]:
    """The hash of the code of each plug-in's component."""
    return {name: each.revision for name, each in COMPONENTS.items() if each.revision}


def learnable_values() -> dict[str, Value]:
    values = (each.value for each in COMPONENTS.values())
    return {value.name: value for value in values if value and value.is_learnable}
