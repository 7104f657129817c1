"""What a run is given, and what it reports. Both can travel between machines."""

from dataclasses import dataclass

from ...results.evaluation import Evaluation
from ...results.records import Epoch, Protocol, Side
from ...search_spaces.architecture import Architecture
from ..blocks.plugins import Plugin


@dataclass(frozen=True, kw_only=True)
class Job:
    architecture: Architecture
    seed: int
    protocol: Protocol
    plugins: tuple[Plugin, ...] = ()
    runs_per_gpu: int = 1
    initial_weights: bytes | None = None
    checkpoint: bytes | None = None

    @property
    def run_id(self) -> str:
        return self.protocol.run_id(self.architecture, self.seed)


@dataclass(frozen=True, kw_only=True)
class Progressed:
    curve: tuple[Epoch, ...]
    checkpoint: bytes


@dataclass(frozen=True, kw_only=True)
class Finished:
    curve: tuple[Epoch, ...]
    best_epoch: int
    weights: bytes  # the best epoch's moving average, unfolded, as a state dict
    evaluations: dict[Side, Evaluation]
    learned_den: dict[str, float]
    environment: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Failed:
    cause: str
    log: str
    repeats_in: dict[str, str] | None = None  # the environment in which it is sure to fail again


Event = Progressed | Finished | Failed
