"""What a run is given, and what it reports. Both can travel between machines."""

from dataclasses import dataclass, field

from ...results.metrics.matching import Evaluation, Ints
from ...results.store.records import Epoch, Learned, Protocol, Subset
from ...search_spaces.candidate import Candidate
from ...search_spaces.model_file import ModelFile, files_in_use
from ...search_spaces.settings import Settings
from ..blocks.plugins import Plugin


@dataclass(frozen=True, kw_only=True)
class Job:
    candidate: Candidate
    seed: int
    protocol: Protocol
    fold: dict[Subset, Ints] | None = None  # in the place of the image cache's subsets
    plugins: tuple[Plugin, ...] = ()
    model_files: tuple[ModelFile, ...] = field(default_factory=files_in_use)
    runs_per_gpu: int = 1
    cuda_graphs: bool = False
    initial_weights: bytes | None = None
    checkpoint: bytes | None = None

    @property
    def settings(self) -> Settings:
        return self.protocol.settings_for(self.candidate)

    @property
    def run_id(self) -> str:
        return self.protocol.run_id(self.candidate, self.seed)


@dataclass(frozen=True, kw_only=True)
class Progressed:
    curve: tuple[Epoch, ...]
    checkpoint: bytes
    news: str | None = None


@dataclass(frozen=True, kw_only=True)
class Finished:
    curve: tuple[Epoch, ...]
    best_epoch: int
    weights: bytes  # the kept epoch's moving average, not yet fused, as a state dict
    evaluations: dict[Subset, Evaluation]
    iou: float  # that NMS had for them
    learned: Learned
    environment: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Failed:
    cause: str
    log: str
    lacked_room: bool = False  # which it might have with fewer neighbours
    repeats_in: dict[str, str] | None = None  # the environment in which it is sure to fail again


Event = Progressed | Finished | Failed
