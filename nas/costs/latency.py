"""The latency of fused networks, on a device that is doing nothing else."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from statistics import median

import numpy as np
import torch

from ...results.costs.frame_rates import Runtime
from ...results.metrics.matching import Floats
from ...results.store.records import Timing, TimingSetup, Workload
from ...search_spaces.candidate import Candidate
from ...search_spaces.registry import revisions
from ...search_spaces.tiling import tiles_at_once
from ..devices import threads
from ..execution.deadline import NEVER, Deadline
from ..models.detector import Detector
from ..runtimes.onnx import in_onnx_runtime
from ..runtimes.torch import Call, in_torch
from .whole_image import one_pass

REFERENCE = "yolo11n"
GROUP = 10  # networks that take turns in a round
WARM_UP_CALLS = 2
MIN_ROUNDS, MAX_ROUNDS = 12, 60
CALLS_PER_TURN = 3
LONG_CALL_SECONDS = 0.05  # past this, one call is a turn
AGREEMENT, AGREEING_SHARE = 0.05, 0.9


@dataclass(frozen=True, kw_only=True)
class LatencyMeter:
    """Each latency is taken beside that of the reference graph, with the same input.

    One batch of tiles is timed, and counted as often as an image needs.
    """

    setup: TimingSetup
    device: torch.device
    threads: int = 1
    deadline: Deadline = NEVER

    def time_graphs(self, workloads: Iterable[Workload]) -> list[Timing]:
        timings = self.time_calls(workloads, self._prepare)
        return [
            replace(each, plugins=Candidate.parse(each.workload.subject).revisions(revisions()))
            for each in timings
        ]

    def time_calls(
        self, workloads: Iterable[Workload], prepare: Callable[[Workload], Call]
    ) -> list[Timing]:
        """Those that the deadline leaves no time for are left out."""
        by_input = defaultdict(list)
        for workload in dict.fromkeys(workloads):
            by_input[workload.input].append(workload)
        with threads(self.threads), torch.no_grad():
            timings = [each for own in by_input.values() for each in self._time(own, prepare)]
        torch.cuda.empty_cache()  # Workers may train next.
        return timings

    def _time(self, workloads: list[Workload], prepare: Callable[[Workload], Call]) -> list[Timing]:
        if self.deadline.passed:
            return []
        found: dict[Workload, tuple[float, float]] = {}
        references: list[float] = []
        reference = Workload(REFERENCE, workloads[0].input)
        reference_call = self._prepare(reference)
        in_time = takewhile(lambda _: not self.deadline.passed, workloads)
        while group := {each: prepare(each) for each in islice(in_time, GROUP)}:
            rounds = take_turns([reference_call, *group.values()], self.deadline)
            if len(rounds) < MIN_ROUNDS:
                break
            ratios = rounds[:, 1:] / rounds[:, :1]
            results = zip(np.median(ratios, axis=0), repeating(ratios), strict=True)
            found |= dict(zip(group, results, strict=True))
            references.extend(rounds[:, 0])
        return [
            Timing(
                workload=workload,
                setup=self.setup,
                relative_latency=1.0
                if workload == reference
                else float(ratio) * workload.passes / self._tiles(workload),
                reference_seconds=float(median(references)),
                settled=bool(settled) or workload == reference,
            )
            for workload, (ratio, settled) in found.items()
        ]

    def _tiles(self, workload: Workload) -> int:
        """An exported file takes one at a time."""
        is_batched = self.setup.runtime == Runtime.TORCH.label and self.setup.batch == 1
        is_batched &= self.setup.image is None
        return min(workload.passes, tiles_at_once(workload.input)) if is_batched else 1

    def _prepare(self, workload: Workload) -> Call:
        model = Detector(Candidate.parse(workload.subject), self.setup.classes).fused()
        in_onnx = self.setup.runtime == Runtime.ONNX.label
        if image := self.setup.image:
            return one_pass(
                model, workload.input, image, workload.passes, self.device, in_onnx=in_onnx
            )
        images = torch.rand(self.setup.batch * self._tiles(workload), 3, *workload.input)
        return (in_onnx_runtime if in_onnx else in_torch)(model, images, self.device)


def take_turns(calls: Sequence[Call], deadline: Deadline = NEVER) -> Floats:
    """Seconds for each call in each round, until their ratios to the first one's repeat.

    A clock that drifts slows all the calls of a round alike.
    """

    def in_time() -> Iterator[Call]:
        return takewhile(lambda _: not deadline.passed, calls)

    warm = {call: [_seconds(call) for _ in range(WARM_UP_CALLS)][-1] for call in in_time()}
    repeats = {call: 1 if warm[call] > LONG_CALL_SECONDS else CALLS_PER_TURN for call in warm}
    table = np.empty((0, len(calls)))
    while (
        len(table) < MAX_ROUNDS and repeating(table[:, 1:] / table[:, :1]).mean() < AGREEING_SHARE
    ):
        turns = [median(_seconds(call) for _ in range(repeats[call])) for call in in_time()]
        if len(turns) < len(calls):
            break
        table = np.vstack([table, turns])
    return table


def repeating(ratios: Floats) -> Floats:
    """For each column, whether the later half of the rounds bears out the earlier half."""
    if len(ratios) < MIN_ROUNDS:
        return np.zeros(ratios.shape[1])
    earlier, later = (np.median(half, axis=0) for half in np.array_split(ratios, 2))
    return np.asarray(abs(later / earlier - 1) <= AGREEMENT, dtype=float)


def _seconds(call: Call) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
