"""The latency model of a search: from a target's file, or from graphs that are timed here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...results.analysis.front import Axis
from ...results.costs.bench_file import BenchFile
from ...results.costs.frame_rates import FrameRates
from ...results.costs.goal import Goal
from ...results.costs.latency_model import LatencyModel
from ...results.store.records import Timing, Workload
from ...search_spaces.errors import InputError
from ...search_spaces.space import Space
from ..costs.cost_model import ROUGH_GRAPHS, THOROUGH_GRAPHS, CostModel, calibration_graphs
from ..execution.callback import Callback, Phase
from ..execution.deadline import Deadline
from ..execution.timing import quieter_references
from ..experiment import Experiment
from .constraints import Constraints


@dataclass(frozen=True)
class Calibration:
    experiment: Experiment
    space: Space
    goal: Goal

    @cached_property
    def workloads(self) -> list[Workload]:
        count = THOROUGH_GRAPHS if self.goal.limits.fps else ROUGH_GRAPHS
        return list(map(self.experiment.protocol.workload, calibration_graphs(self.space, count)))

    def untimed(self) -> list[Workload]:
        timed = self.workloads if self.goal.target else self.experiment.frame_rates().timings
        return [each for each in self.workloads if each not in timed]

    def time(self, deadline: Deadline) -> list[Timing]:
        """What is missing, and the reference again if the machine was busy when it was timed."""
        if missing := self.untimed():
            return self.experiment.meter(deadline).time_graphs(missing)
        return quieter_references(
            self.experiment, (each.input for each in self.workloads), deadline
        )

    def constraints(self, unsaved: Sequence[Timing] = ()) -> Constraints:
        """Only these graphs are fitted, so that a repeated search makes the same predictions."""
        protocol = self.experiment.protocol
        timings = [*self.experiment.workspace.ledger.timings(protocol), *unsaved]
        frame_rates = self.goal.frame_rates(protocol, timings)
        assert frame_rates is not None
        latency = frame_rates.latency
        if self.goal.target:
            self._check_target(self.goal.target, frame_rates)
        else:
            latency = LatencyModel({w: s for w in self.workloads if (s := latency(w))}).predict
        limits = self.goal.limits.for_predictions()
        if limits.fps and not all(map(latency, self.workloads)):
            raise InputError(
                "--time ran out while the space's graphs were being timed. Allow more."
            )
        return Constraints(self.space, CostModel(protocol, latency).estimate, limits)

    def timed_for_limits(
        self, callback: Callback, deadline: Deadline, *, dry_run: bool
    ) -> Constraints:
        """A limit on FPS needs its timings before there can be a plan."""
        timings = []
        if self.goal.limits.fps and not self.goal.target:
            callback.begin(Phase(activity="Timing some of the space's graphs"))
            timings = self.time(deadline)
            if not dry_run:
                self.experiment.workspace.ledger.save_timings(timings)
        self.check_any_fits(constraints := self.constraints(timings))
        return constraints

    def check_any_fits(self, constraints: Constraints | None = None) -> None:
        """With no `constraints`, FPS is left aside, so that nothing need be timed first."""
        limits = self.goal.limits
        if constraints is None:
            counts = CostModel(self.experiment.protocol, lambda _: None)
            constraints = Constraints(self.space, counts.estimate, replace(limits, fps=None))
        elif self.goal.target:  # There, a finalist's prediction must pass in full.
            constraints = Constraints(self.space, constraints.estimate_cost, limits)
        if constraints.holds_any():
            return
        params, gflops, latency = constraints.estimate_cost(nearest := constraints.nearest())
        costs = f"{Axis.PARAMS.in_words(params)} and {Axis.GFLOPS.in_words(gflops)}"
        if limits.fps and not math.isnan(latency):
            costs += f", at a predicted {Axis.FPS.in_words(1 / latency)}"
        raise InputError(
            f"No network of this space has {limits}. The nearest is {nearest}, with {costs}. "
            "Ease a limit, or choose another --space."
        )

    def _check_target(self, target: BenchFile, frame_rates: FrameRates) -> None:
        workloads = list(map(self.experiment.protocol.workload, self.space.graphs.examples))
        target.check_covers([workload.input for workload in workloads])
        for workload in workloads:
            if frame_rates.latency(workload) is None:
                raise InputError(
                    f"The target has no timing that tells the speed of {workload.subject}. "
                    "Run 'fmsd bench' there again, with this --space and any --plugin."
                )
