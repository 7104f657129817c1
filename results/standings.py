"""The architectures of one protocol, ranked: what `search` ends with and `pareto` prints."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ..search_spaces.architecture import SLOTS, Architecture, Block
from ..search_spaces.recipe import Metric
from .front import Axis, Entry
from .learning import learning_warnings, learnt_nothing
from .ledger import Ledger
from .limits import Limits
from .published import paper_name, published_table
from .records import Protocol, Run, Side, Status
from .speeds import Speeds
from .ties import SeedNoise

UNLIMITED = Limits()


@dataclass(frozen=True, kw_only=True)
class Measured(Entry):
    """An architecture with its mean validation accuracy over its finished seeds."""

    architecture: Architecture
    graph: str
    end_to_end_fps: float | None
    learned_den: Mapping[str, float]
    pretrained: float | None
    learnt_nothing: bool
    over: Sequence[Axis] = ()  # the limits that it breaks


@dataclass(frozen=True, kw_only=True)
class Standings:
    protocol: Protocol
    metric: Metric
    speeds: Speeds | None
    limits: Limits
    noise: SeedNoise | None
    entries: list[Measured]  # the most accurate first
    unfinished: list[Run]
    warnings: list[str]

    def accuracies(self) -> dict[Architecture, float]:
        """With the forecasts of runs stopped early: leaving out the worst would flatter them."""
        stopped = {run.architecture: run.forecast.get(self.metric) for run in self.unfinished}
        forecasts = {each: value for each, value in stopped.items() if value is not None}
        return forecasts | {entry.architecture: entry.accuracy for entry in self.entries}


def standings(
    ledger: Ledger,
    protocol: Protocol,
    metric: Metric,
    *,
    include: Callable[[Run], bool] = lambda _: True,
    speeds: Speeds | None = None,
    limits: Limits = UNLIMITED,
    limits_end_to_end: bool = False,
) -> Standings:
    """FPS comes from one bench: that of `speeds`, or else the one timed on last."""
    runs = list(filter(include, ledger.current_runs(protocol)))
    done = defaultdict(list)
    for run in runs:
        if run.status is Status.DONE:
            done[run.architecture].append(run)
    speeds = speeds or last_speeds(ledger, protocol, {run.cost.graph for run in runs})
    entries = [_measured(seeds, metric, speeds) for seeds in done.values()]
    for index, entry in enumerate(entries if limits.given else ()):
        judged = replace(entry, fps=entry.end_to_end_fps) if limits_end_to_end else entry
        entries[index] = replace(entry, over=limits.broken_by(judged))
    repeats = ([run.scores_on(Side.VAL).of(metric) for run in seeds] for seeds in done.values())
    return Standings(
        protocol=protocol,
        metric=metric,
        speeds=speeds,
        limits=limits,
        noise=SeedNoise.pooled(repeats),
        entries=sorted(entries, key=lambda entry: (-entry.accuracy, entry.params)),
        unfinished=[run for run in runs if run.status is not Status.DONE],
        warnings=learning_warnings(runs),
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


def last_speeds(ledger: Ledger, protocol: Protocol, graphs: set[str]) -> Speeds | None:
    """Those of the bench on which any of these graphs was timed last."""
    shape, timings = (protocol.settings.imgsz, len(protocol.classes)), ledger.timings(protocol)
    benches = (timing.bench for timing in reversed(timings) if timing.subject in graphs)
    bench = next((bench for bench in benches if (bench.imgsz, bench.classes) == shape), None)
    return Speeds.on(bench, timings) if bench else None


def mean_den(runs: Sequence[Run]) -> dict[str, float]:
    """What finished runs of one architecture learned, by stage."""
    stages = runs[0].learned_den if runs else {}
    return {stage: fmean(run.learned_den[stage] for run in runs) for stage in stages}


def cost_groups(entries: Sequence[Measured]) -> list[list[Measured]]:
    """Sets of architectures that fold to one graph, so that only accuracy tells them apart."""
    by_graph = defaultdict(list)
    for entry in entries:
        by_graph[entry.graph].append(entry)
    return [group for group in by_graph.values() if len(group) > 1]


def accuracies_by_choice(group: Sequence[Measured]) -> dict[str, dict[Block, list[float]]]:
    """For each stage where the group differs, the accuracies of the members with each block."""
    by_stage: dict[str, dict[Block, list[float]]] = {stage: {} for stage in SLOTS}
    for stage, choices in by_stage.items():
        for entry in group:
            choices.setdefault(entry.architecture.block_at(stage), []).append(entry.accuracy)
    return {stage: choices for stage, choices in by_stage.items() if len(choices) > 1}


def _measured(runs: Sequence[Run], metric: Metric, speeds: Speeds | None) -> Measured:
    architecture, cost = runs[0].architecture, runs[0].cost
    scores = [run.scores_on(Side.VAL) for run in runs]
    accuracies = {each: fmean([own.of(each) for own in scores]) for each in Metric}
    return Measured(
        architecture=architecture,
        paper=paper_name(architecture),
        accuracy=accuracies[metric],
        accuracies=accuracies,
        seeds=len(runs),
        graph=cost.graph,
        params=cost.params,
        gflops=cost.gflops,
        fps=speeds.fps(cost.graph) if speeds else None,
        end_to_end_fps=speeds.end_to_end_fps(runs) if speeds else None,
        learned_den=mean_den(runs),
        pretrained=runs[0].pretrained,
        learnt_nothing=learnt_nothing(*runs),
    )
