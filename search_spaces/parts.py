"""Networks as sums of parts. Costs add up, so a few dozen parts price millions of networks."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product, zip_longest
from typing import NamedTuple

from .architecture import AFTER_STAGES, OPEN_STAGES, Architecture, Block
from .space import Space


class Part(NamedTuple):
    """What one slot of a base holds: a stage, the place after one, `cfc`, `sfc` or `head`."""

    base: str
    slot: str
    content: str

    def __str__(self) -> str:
        return "/".join(self)


def parts_of(graph: Architecture) -> list[Part]:
    # CFC halves the channels that SFC and the head read.
    behind = "+cfc" if graph.cfc else ""
    contents = {stage: str(graph.block_at(stage)) for stage in OPEN_STAGES.get(graph.base, ())}
    contents |= {slot: str(block) for slot, block in graph.blocks if slot in AFTER_STAGES}
    contents |= {"cfc": "cfc"} if graph.cfc else {}
    contents |= {"sfc": f"sfc{behind}"} if graph.sfc else {}
    contents["head"] = f"{graph.head}{behind}"
    return [Part(graph.base, slot, content) for slot, content in contents.items()]


def swapped_parts(graph: Architecture) -> dict[Part, int]:
    """1 for each part that the graph puts into its base, and -1 for each that it takes out."""
    own, stock = parts_of(graph), parts_of(Architecture(base=graph.base))
    return {p: 1 for p in own if p not in stock} | {p: -1 for p in stock if p not in own}


def slot_options(space: Space, base: str) -> list[list[Architecture]]:
    """The base with each option of each slot. CFC, SFC and the head count as one slot here."""
    stages = [
        [Architecture(base=base, blocks=tuple(product(slots, [Block.parse(b)]))) for b in blocks]
        for slots, blocks in space.placements(base).values()
    ]
    tails = (
        Architecture(base=base, cfc=cfc, sfc=sfc, head=head)
        for cfc, sfc, head in product(space.cfc, space.sfc, space.head)
    )
    return [*stages, sorted(dict.fromkeys(tails), key=lambda tail: not tail.sfc)]


def combined(options: Iterable[Architecture]) -> Architecture:
    first, *others = options
    return first.plus(*(part for other in others for part in other.parts))


def covering_graphs(
    space: Space, graph_of: Callable[[Architecture], Architecture]
) -> Iterator[Architecture]:
    """A few of the space's graphs that hold all of its parts between them."""
    seen: set[Part] = set()
    for base in space.bases:
        slots = slot_options(space, base)
        for row in zip_longest(*slots):
            graph = graph_of(combined(o or slot[0] for o, slot in zip(row, slots, strict=True)))
            if not seen.issuperset(parts_of(graph)):
                seen.update(parts_of(graph))
                yield graph
