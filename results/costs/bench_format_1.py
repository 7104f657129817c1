"""Reads the timings of a `bench` file of format 1, which timed layers and not whole graphs."""

from collections.abc import Iterator, Mapping
from itertools import product

from ...search_spaces.candidate import Candidate
from ...search_spaces.slots import STAGE_SLOTS


def whole_graphs(milliseconds: Mapping[str, float]) -> dict[str, float]:
    """Each base with one block swapped in, and with each ending that the file has layers for."""
    graphs = {name: time for name, time in milliseconds.items() if "/" not in name}
    layers: dict[str, dict[tuple[str, str], float]] = {}
    for name in milliseconds.keys() - graphs.keys():
        base, slot, content = name.split("/")
        layers.setdefault(base, {})[slot, content] = milliseconds[name]
    sums = {
        str(Candidate(base).plus(*parts)): graphs[base] + change
        for base, own in layers.items()
        for parts, change in (*_blocks(own), *_endings(own))
    }
    return dict(sorted(sums.items())) | graphs


def _blocks(layers: Mapping[tuple[str, str], float]) -> Iterator[tuple[list[str], float]]:
    for (slot, block), time in layers.items():
        if slot in STAGE_SLOTS:
            yield [f"{block}@{slot}"], time - layers.get((slot, "plain"), 0)


def _endings(layers: Mapping[tuple[str, str], float]) -> Iterator[tuple[list[str], float]]:
    """In format 1, a layer behind CFC has `+cfc` in its name, as it reads fewer channels."""
    for cfc, sfc, head in product([0, 1], [0, 1], ["stock", "lscd", "lsdecd"]):
        behind = "+cfc" * cfc
        added = [("cfc", "cfc")] * cfc + [("sfc", f"sfc{behind}")] * sfc
        if (own := ("head", head + behind)) != (stock := ("head", "stock")):
            signs = dict.fromkeys([*added, own], 1) | {stock: -1}
        else:
            signs = dict.fromkeys(added, 1)
        if signs.keys() <= layers.keys():
            parts = [slot for slot, _ in added] + [head] * (head != "stock")
            yield parts, sum(sign * layers[layer] for layer, sign in signs.items())
