"""The architectures of one protocol, ranked: what `search` ends with and `pareto` prints."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from ..search_spaces.architecture import STAGES, Architecture, Block
from ..search_spaces.recipe import Metric
from .front import Entry
from .ledger import Ledger
from .published import paper_name, published_table
from .records import Bench, Protocol, Run, Side, Status


@dataclass(frozen=True, kw_only=True)
class Measured(Entry):
    """An architecture with its mean validation accuracy over its finished seeds."""

    architecture: Architecture
    graph: str


@dataclass(frozen=True, kw_only=True)
class Standings:
    protocol: Protocol
    metric: Metric
    bench: Bench | None
    entries: list[Measured]  # the most accurate first
    unfinished: list[Run]


def standings(
    ledger: Ledger,
    protocol: Protocol,
    metric: Metric,
    *,
    include: Callable[[Architecture], bool] = lambda _: True,
    bench: Bench | None = None,
) -> Standings:
    """FPS comes from one bench: the one given, or else the one timed on last."""
    runs = [run for run in ledger.runs(protocol.key) if include(run.architecture)]
    done = defaultdict(list)
    for run in runs:
        if run.status is Status.DONE:
            done[run.architecture].append(run)
    bench = bench or _last_bench(ledger, protocol, {run.cost.graph for run in runs})
    fps = frame_rates(ledger, bench) if bench else {}
    entries = [_measured(seeds, metric, fps) for seeds in done.values()]
    return Standings(
        protocol=protocol,
        metric=metric,
        bench=bench,
        entries=sorted(entries, key=lambda entry: (-entry.accuracy, entry.params)),
        unfinished=[run for run in runs if run.status is not Status.DONE],
    )


def published_standings(paper: str, table: int, metric: Metric) -> list[Entry]:
    """One of the papers' tables, ranked. Empty if it does not give this metric."""
    entries = [
        Entry(
            architecture=row.architecture,
            paper=row.name,
            seeds=1,
            accuracy=row.accuracies[metric],
            accuracies=row.accuracies,
            params=row.params,
            gflops=row.gflops,
            fps=row.fps,
        )
        for row in published_table(paper, table)
        if metric in row.accuracies
    ]
    return sorted(entries, key=lambda entry: -entry.accuracy)


def frame_rates(ledger: Ledger, bench: Bench) -> dict[str, float]:
    """FPS by graph. All are scaled by one reference latency, so a busy day favours none."""
    timings = [timing for timing in ledger.timings() if timing.bench == bench]
    if not timings:
        return {}
    reference = median({timing.reference_seconds for timing in timings})
    return {each.graph: bench.batch / (each.relative_latency * reference) for each in timings}


def cost_groups(entries: Sequence[Measured]) -> list[list[Measured]]:
    """Sets of architectures that fold to one graph, so that only accuracy tells them apart."""
    by_graph = defaultdict(list)
    for entry in entries:
        by_graph[entry.graph].append(entry)
    return [group for group in by_graph.values() if len(group) > 1]


def accuracies_by_choice(group: Sequence[Measured]) -> dict[str, dict[Block, list[float]]]:
    """For each stage where the group differs, the accuracies of the members with each block."""
    by_stage: dict[str, dict[Block, list[float]]] = {stage: {} for stage in STAGES}
    for stage, choices in by_stage.items():
        for entry in group:
            choices.setdefault(entry.architecture.block_at(stage), []).append(entry.accuracy)
    return {stage: choices for stage, choices in by_stage.items() if len(choices) > 1}


def _measured(runs: Sequence[Run], metric: Metric, fps: dict[str, float]) -> Measured:
    architecture, cost = runs[0].architecture, runs[0].cost
    accuracies = {each: fmean(run.scores_on(Side.VAL).of(each) for run in runs) for each in Metric}
    return Measured(
        architecture=architecture,
        paper=paper_name(architecture),
        accuracy=accuracies[metric],
        accuracies=accuracies,
        seeds=len(runs),
        graph=cost.graph,
        params=cost.params,
        gflops=cost.gflops,
        fps=fps.get(cost.graph),
    )


def _last_bench(ledger: Ledger, protocol: Protocol, graphs: set[str]) -> Bench | None:
    shape = (protocol.settings.imgsz, len(protocol.classes))
    benches = (timing.bench for timing in reversed(ledger.timings()) if timing.graph in graphs)
    return next((bench for bench in benches if (bench.imgsz, bench.classes) == shape), None)
