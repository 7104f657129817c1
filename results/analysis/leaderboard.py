"""The candidates of one protocol, ranked: what `search` ends with and `pareto` prints."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from ...search_spaces.candidate import Candidate, fuses_away
from ...search_spaces.components import Value
from ...search_spaces.settings import Metric, Settings
from ...search_spaces.slots import Component, slot_order
from ..costs.frame_rates import FrameRates
from ..costs.goal import Goal
from ..costs.limits import Limits
from ..published.tables import paper_name, published_table
from ..stats.seed_noise import SeedNoise
from ..store.ledger import Ledger
from ..store.records import Learned, Protocol, Run, Status, Subset, Workload
from .choices import Worth, choices_that_mattered
from .front import Axis, Entry, Front
from .learned import mean_learned
from .warnings import learning_warnings, learnt_nothing

UNLIMITED = Limits()


@dataclass(frozen=True, kw_only=True)
class Measured(Entry):
    """A candidate with its mean validation accuracy over its finished seeds."""

    candidate: Candidate
    workload: Workload
    epochs: int
    end_to_end_fps: float | None
    learned: Learned
    pretrained: float | None
    learnt_nothing: bool
    over: Sequence[Axis] = ()  # the limits that it breaks


@dataclass(frozen=True)
class CostGroup:
    """Candidates with one graph and one input, so that only accuracy tells them apart."""

    entries: Sequence[Measured]

    @cached_property
    def slots(self) -> list[str]:
        """Those in which they differ."""
        candidates = [entry.candidate for entry in self.entries]
        filled = {slot for candidate in candidates for slot, _ in candidate.choices}
        differing = {slot for slot in filled if len({each.option(slot) for each in candidates}) > 1}
        return sorted(differing, key=slot_order().index)

    @cached_property
    def value(self) -> Value | None:
        """That of the block which fuses away, if they differ in one."""
        options = (entry.candidate.option(slot) for entry in self.entries for slot in self.slots)
        return next(
            (Component.parse(each).type.value for each in options if fuses_away(each)), None
        )

    def means(self, *slots: str) -> dict[tuple[str, ...], tuple[float, int]]:
        """For each combination of these slots' options, its mean accuracy and how many have it."""
        found = defaultdict(list)
        for entry in self.entries:
            found[tuple(map(entry.candidate.option, slots))].append(entry.accuracy)
        return {options: (fmean(own), len(own)) for options, own in found.items()}


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    protocol: Protocol
    metric: Metric
    frame_rates: FrameRates | None
    limits: Limits
    noise: SeedNoise | None
    entries: list[Measured]  # the most accurate first
    unfinished: list[Run]
    warnings: list[str]
    rung_below: "Leaderboard | None" = None  # from which most of its candidates were promoted

    def front(self, against: Axis | None = None) -> Front:
        return Front(entries=self.entries, metric=self.metric, against=against, noise=self.noise)

    @cached_property
    def choices(self) -> list[Worth]:
        return choices_that_mattered(self.accuracies())

    @cached_property
    def cost_groups(self) -> list[CostGroup]:
        """The largest first."""
        by_workload = defaultdict(list)
        for entry in self.entries:
            by_workload[entry.workload].append(entry)
        groups = sorted(by_workload.values(), key=len, reverse=True)
        return [CostGroup(group) for group in groups if len(group) > 1]

    def accuracies(self) -> dict[Candidate, float]:
        """To judge choices by. The promoted alone would flatter whatever they have in common."""
        return {entry.candidate: entry.accuracy for entry in (self.rung_below or self).entries}


def leaderboard(
    ledger: Ledger,
    protocol: Protocol,
    metric: Metric,
    *,
    include: Callable[[Run], bool] = lambda _: True,
    frame_rates: FrameRates | None = None,
    limits: Limits = UNLIMITED,
    limits_end_to_end: bool = False,
) -> Leaderboard:
    """FPS comes from one setup: that of `frame_rates`, or else the one timed on last."""
    runs = list(filter(include, ledger.current_runs(protocol)))
    done = defaultdict(list)
    for run in comparable(runs, protocol.settings):
        done[run.candidate].append(run)
    frame_rates = frame_rates or last_frame_rates(ledger, protocol, {run.workload for run in runs})
    entries = [_measured(protocol, seeds, metric, frame_rates) for seeds in done.values()]
    for index, entry in enumerate(entries if limits.given else ()):
        judged = replace(entry, fps=entry.end_to_end_fps) if limits_end_to_end else entry
        entries[index] = replace(entry, over=limits.broken_by(judged))
    repeats = [[run.scores_on(Subset.VAL).of(metric) for run in seeds] for seeds in done.values()]
    folds = protocol.settings.folds
    return Leaderboard(
        protocol=protocol,
        metric=metric,
        frame_rates=frame_rates,
        limits=limits,
        noise=SeedNoise.over_folds(repeats, folds) if folds else SeedNoise.pooled(repeats),
        entries=sorted(entries, key=lambda e: (*e.merit(metric), -e.params), reverse=True),
        unfinished=[run for run in runs if run.status is not Status.DONE],
        warnings=learning_warnings(runs),
    )


def leaderboard_for(
    goal: Goal, ledger: Ledger, protocol: Protocol, include: Callable[[Run], bool] = lambda _: True
) -> Leaderboard:
    """By a search's metric and frame rates, with the limits that each candidate breaks."""
    return leaderboard(
        ledger,
        protocol,
        goal.metric,
        include=include,
        frame_rates=goal.frame_rates(protocol, ledger.timings(protocol)),
        limits=goal.limits,
        limits_end_to_end=goal.end_to_end,
    )


def is_scored_by(metric: Metric, ledger: Ledger, protocol: Protocol) -> bool:
    """Every finished run has the mAPs, but only some have an image AUROC."""
    runs = ledger.current_runs(protocol) if metric is Metric.IMAGE_AUROC else ()
    return all(run.val.image_auroc is not None for run in runs if run.val)


def published_leaderboard(paper: str, table: int, metric: Metric) -> list[Entry]:
    """One of the papers' tables, ranked. Empty if it does not give this metric."""
    entries = [
        Entry(
            candidate=row.candidate,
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


def last_frame_rates(
    ledger: Ledger, protocol: Protocol, workloads: Container[Workload]
) -> FrameRates | None:
    """Those of the setup under which any of these was timed last."""
    timings = ledger.timings(protocol)
    setups = (timing.setup for timing in reversed(timings) if timing.workload in workloads)
    setup = next((each for each in setups if each.classes == len(protocol.classes)), None)
    return FrameRates.on(setup, timings) if setup else None


def comparable(runs: Iterable[Run], settings: Settings) -> list[Run]:
    """The finished ones. Each fold has other images, so only those count that the most share."""
    done = [run for run in runs if run.status is Status.DONE]
    if not (settings.folds and done):
        return done
    finishers = defaultdict(set)
    for run in done:
        finishers[run.seed].add(run.candidate)
    most = max(finishers.values(), key=len)
    return sorted((run for run in done if finishers[run.seed] == most), key=lambda run: run.seed)


def _measured(
    protocol: Protocol, runs: Sequence[Run], metric: Metric, frame_rates: FrameRates | None
) -> Measured:
    candidate, cost = runs[0].candidate, runs[0].cost
    scores = [run.scores_on(Subset.VAL) for run in runs]
    known = (m for m in Metric if m is metric or all(getattr(s, m) is not None for s in scores))
    accuracies = {each: fmean([own.of(each) for own in scores]) for each in known}
    return Measured(
        candidate=candidate,
        paper=paper_name(candidate),
        accuracy=accuracies[metric],
        accuracies=accuracies,
        seeds=len(runs),
        workload=runs[0].workload,
        epochs=protocol.settings_for(candidate).last_epoch,
        params=cost.params,
        gflops=cost.gflops,
        fps=frame_rates.fps(runs[0].workload) if frame_rates else None,
        end_to_end_fps=frame_rates.end_to_end_fps(runs) if frame_rates else None,
        learned=mean_learned(runs),
        pretrained=runs[0].pretrained,
        learnt_nothing=learnt_nothing(*runs),
    )
