"""What `show` prints."""

from ...nas.costs.counts import cost_of, slot_costs
from ...results.published.tables import paper_name
from ...search_spaces.candidate import Candidate
from ..render.table import Column, Table, decimals
from ..render.words import count


def cost_table(candidate: Candidate, classes: int) -> Table:
    cost, paper = cost_of(candidate, classes), paper_name(candidate)
    total = {"name": "total", "content": None, "params": cost.params, "gflops": cost.gflops}
    return Table(
        title=f"{candidate}{f' ({paper})' if paper else ''}",
        columns=[
            Column("name", "part"),
            Column("content", "holds"),
            Column("params", "params", decimals(0)),
            Column("gflops", "GFLOPs", decimals(3)),
        ],
        rows=[*(each._asdict() for each in slot_costs(candidate, classes)), total],
        notes=[f"Folded, with {count(classes, 'class', 'classes')}; GFLOPs at 640 px."],
        facts={"architecture": str(candidate), "paper": paper, "classes": classes, **vars(cost)},
    )
