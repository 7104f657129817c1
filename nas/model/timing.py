"""The speed of folded networks and their parts, on a device that is doing nothing else."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from statistics import median

import numpy as np
import torch
from torch import Tensor

from ...results.evaluation import Floats
from ...results.records import Bench, Timing, revisions_in
from ...search_spaces.architecture import Architecture
from ...search_spaces.parts import parts_of
from ..blocks.registry import revisions
from ..deadline import NEVER, Deadline
from ..devices import threads
from .detector import Detector
from .runtimes import Call, Inputs, in_onnx_runtime, in_torch

TORCH, ONNX = "torch fp32", "ONNX Runtime fp32"
REFERENCE = "yolo11n"
GROUP = 10  # subjects that take turns in a round
WARM_UP_CALLS = 2
MIN_ROUNDS, MAX_ROUNDS = 12, 60
CALLS_PER_TURN = 3
LONG_CALL_SECONDS = 0.05  # past this, one call is a turn
AGREEMENT, AGREEING_SHARE = 0.05, 0.9

Subject = tuple[str, Call]


@dataclass(frozen=True, kw_only=True)
class Stopwatch:
    bench: Bench
    device: torch.device
    threads: int = 1
    deadline: Deadline = NEVER

    def graphs(self, graphs: Iterable[str]) -> Iterator[Subject]:
        for graph in graphs:
            yield graph, self._prepare(self._folded(Architecture.parse(graph)), self._images())

    def parts(self, hosts: Iterable[Architecture], wanted: Collection[str]) -> Iterator[Subject]:
        """Each wanted part alone, fed with what it gets in the first of the hosts that has it."""
        missing = set(wanted)
        for host in hosts:
            slots = {part.slot: str(part) for part in parts_of(host) if str(part) in missing}
            if slots:
                model = self._folded(host)
                for slot, inputs in _inputs_of(model, slots, self._images()).items():
                    yield slots[slot], self._prepare(model.slot(slot), inputs)
                missing -= set(slots.values())

    def time(self, subjects: Iterator[Subject]) -> list[Timing]:
        """Those that the deadline leaves no time for are left out."""
        found: dict[str, tuple[float, bool]] = {}
        references: list[float] = []
        with threads(self.threads), torch.no_grad():
            ((_, reference),) = self.graphs([REFERENCE])
            in_time = takewhile(lambda _: not self.deadline.passed, subjects)
            while group := dict(islice(in_time, GROUP)):
                rounds = take_turns([reference, *group.values()], self.deadline)
                if len(rounds) < MIN_ROUNDS:
                    break
                ratios = rounds[:, 1:] / rounds[:, :1]
                results = zip(np.median(ratios, axis=0), repeating(ratios), strict=True)
                found |= dict(zip(group, results, strict=True))
                references.extend(rounds[:, 0])
        return [
            Timing(
                subject=subject,
                bench=self.bench,
                relative_latency=1.0 if subject == REFERENCE else float(ratio),
                reference_seconds=float(median(references)),
                settled=bool(settled) or subject == REFERENCE,
                plugins=revisions_in(subject, revisions()),
            )
            for subject, (ratio, settled) in found.items()
        ]

    def _folded(self, graph: Architecture) -> Detector:
        return Detector(graph, self.bench.classes).folded()

    def _images(self) -> Tensor:
        return torch.rand(self.bench.batch, 3, self.bench.imgsz, self.bench.imgsz)

    def _prepare(self, module: torch.nn.Module, inputs: Inputs) -> Call:
        runtime = in_onnx_runtime if self.bench.runtime == ONNX else in_torch
        return runtime(module, inputs, self.device)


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


def _inputs_of(model: Detector, slots: Iterable[str], images: Tensor) -> dict[str, Inputs]:
    names = {model.slot(slot): slot for slot in slots}
    seen: dict[str, Inputs] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, given: seen.update({names[layer]: given[0]}))
        for layer in names
    ]
    model(images)
    for hook in hooks:
        hook.remove()
    return seen
