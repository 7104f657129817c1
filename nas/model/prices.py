"""The costs of any network of a space, at once, from those of its parts."""

import math
from dataclasses import dataclass
from functools import cached_property

from ...results.limits import Price
from ...results.speeds import Speeds
from ...search_spaces.architecture import Architecture
from ...search_spaces.parts import Part, covering_graphs, parts_of
from ...search_spaces.space import Space
from .cost import Section, graph_of, sections


@dataclass(frozen=True)
class Prices:
    space: Space
    classes: int
    speeds: Speeds

    def of(self, architecture: Architecture) -> Price:
        """Parameters and GFLOPs are exact. The latency is NaN until the parts have been timed."""
        graph = graph_of(architecture)
        parts, rest = self._counted
        pieces = [*rest[graph.base], *(parts[part] for part in parts_of(graph))]
        return Price(
            params=sum(piece.params for piece in pieces),
            gflops=sum(piece.gflops for piece in pieces),
            latency=math.nan if self.speeds.lacks(graph) else self.speeds.predicted_latency(graph),
        )

    @cached_property
    def _counted(self) -> tuple[dict[Part, Section], dict[str, list[Section]]]:
        """Each part, and for each base the layers that no choice changes."""
        parts: dict[Part, Section] = {}
        rest = {}
        for graph in covering_graphs(self.space, graph_of):
            by_slot = {section.name: section for section in sections(graph, self.classes)}
            parts |= {part: by_slot.pop(part.slot) for part in parts_of(graph)}
            rest[graph.base] = list(by_slot.values())
        return parts, rest
