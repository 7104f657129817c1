"""What the ledger holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from ...search_spaces.candidate import Candidate, StoredCandidate
from ...search_spaces.errors import InputError
from ...search_spaces.grid import Grid
from ...search_spaces.model_file import is_model_file
from ...search_spaces.settings import BOX_LOSS, Metric, Settings, setting_text
from ...search_spaces.shape import Shape
from ...search_spaces.slots import Choice
from ...search_spaces.tiling import input_shape, tile_corners
from ..costs.limits import Limits
from .keys import fingerprint, training_key

SYNTHETIC = "synthetic"
SCREENING_SEED = 0  # A search tries every candidate on this seed.
COCO = "coco"  # as weights: Ultralytics' own for each base


# For each component of a plug-in, the hash of its code. For a model file, that of its network.
Revisions = Mapping[str, str]
# For each kind of value that a block can learn, what it learned in each slot.
Learned = Mapping[str, Mapping[str, float]]


class Subset(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"

    @property
    def prefix(self) -> str:
        """Of the fields that hold its scores. Validation's go bare."""
        return "test_" if self is Subset.TEST else ""


@dataclass(frozen=True, kw_only=True)
class Split:
    subsets: Mapping[str, Subset]  # by the hash of each image's content; one left out has none
    # The rest describes the split, and is no part of its key.
    basis: str = ""  # the data that it was made for
    group_by: str = ""
    from_file: bool = False
    ignores_given: bool = False  # whether `--split new` replaced the data's own
    groups: Sequence[Sequence[str]] = ()  # of images that show the same thing
    story: tuple[str, ...] = ()  # how it was made
    leaks: Mapping[str, Sequence[str]] = field(default_factory=dict)  # images, by kind

    @cached_property
    def key(self) -> str:
        return fingerprint(dict(self.subsets))

    def digests(self, subset: Subset) -> set[str]:
        return {key.partition("-")[0] for key, own in self.subsets.items() if own is subset}

    def group_of(self, key: str) -> str:
        """The key of the first image that shows the same thing, which can be this one."""
        return self._firsts.get(key, key)

    @cached_property
    def _firsts(self) -> dict[str, str]:
        return {key: group[0] for group in self.groups for key in group}


@dataclass(frozen=True, kw_only=True)
class PixelRange:
    """How images with more than 8 bits a channel are scaled. Data with none has no white level."""

    black_level: float = 0
    white_levels: tuple[int | float, ...] = ()  # two, where 12-bit and 16-bit images are mixed
    lowest_median: float | None = None  # of any one image; format 1 did not store it


class Workload(NamedTuple):
    """What is timed."""

    subject: str  # a fused graph, or the id of a run that is timed end to end
    input: Shape  # of one pass
    passes: int = 1  # over one image


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """What the rows of one table share. Its settings are those that candidates start from."""

    key: str
    data: str
    split: str
    settings: Settings
    precision: str
    trainer_version: int
    weights: tuple[str, ...] = ()  # the hashes of those to start from, or `coco`
    folds_key: str = ""  # of the images in each fold, if its settings ask for folds
    # The rest describes the protocol, and is no part of its key.
    data_name: str
    data_source: str
    good_sources: tuple[str, ...] = ()
    classes: tuple[str, ...]
    recipe_name: str
    options: tuple[str, ...] = ()  # A command with these words gets this protocol.
    weights_name: str = ""
    parents: tuple[str, ...] = ()  # the runs among those weights
    # Of plug-ins and model files, as last used. A run's id holds its own.
    plugins: Revisions = field(default_factory=dict)
    backbones: Revisions = field(default_factory=dict)  # likewise: the hub's weights, by base
    pixel_range: PixelRange = PixelRange()

    @classmethod
    def create(cls, **fields: Any) -> Self:
        """A new one. A stored one keeps the key that it was stored with."""
        unkeyed = cls(key="", **fields)
        return replace(unkeyed, key=unkeyed._training_key(unkeyed.settings))

    def settings_for(self, candidate: Candidate) -> Settings:
        return self.settings.model_copy(update=candidate.settings)

    def settings_of(self, run: "Run") -> Settings:
        """With the IoU for NMS that it fitted."""
        settings = self.settings_for(run.candidate)
        return settings if run.iou is None else settings.model_copy(update={"iou": run.iou})

    def workload(self, candidate: Candidate) -> Workload:
        shape = input_shape(candidate, settings := self.settings_for(candidate))
        return Workload(str(candidate.graph), shape, len(tile_corners(settings, shape)))

    @cached_property
    def own_choices(self) -> frozenset[Choice]:
        """Settings that change nothing here. Names leave them out, so that a run has one name."""
        return frozenset((key, setting_text(value)) for key, value in self.settings)

    def run_id(self, candidate: Candidate, seed: int) -> str:
        """The same for a setting that the candidate has, and for one that the recipe has."""
        training = self._training_key(self.settings_for(candidate))
        plugins = self.plugins_of(candidate).values()
        backbone = filter(None, [self.backbones.get(candidate.base)])
        return fingerprint([training, self.identity(candidate.network), seed, *plugins, *backbone])

    def identity(self, candidate: Candidate) -> str:
        """Its name, with a model file's content in the place of the path."""
        return "+".join((self.model_file_of(candidate) or candidate.base, *candidate.parts))

    def model_file_of(self, candidate: Candidate) -> str | None:
        return self.plugins.get(candidate.base) if is_model_file(candidate.base) else None

    def plugins_of(self, candidate: Candidate) -> dict[str, str]:
        """With its box loss, even if that is the recipe's."""
        if not self.plugins:
            return {}
        whole = candidate.network.plus(f"{BOX_LOSS}={self.settings_for(candidate).box_loss}")
        return {k: v for k, v in whole.revisions(self.plugins).items() if not is_model_file(k)}

    def _training_key(self, settings: Settings) -> str:
        split = self.folds_key or self.split
        return training_key(
            self.data, split, settings, self.precision, self.trainer_version, self.weights
        )

    @property
    def trains_on(self) -> tuple[Subset, ...]:
        """The subsets of its split whose images a run may have learnt from."""
        return (Subset.TRAIN, Subset.VAL) if self.settings.folds else (Subset.TRAIN,)

    def is_current(self, record: "Run | Timing") -> bool:
        """Whether its plug-ins, its model file and its backbone's weights are unchanged."""
        if isinstance(record, Run) and (record.backbone, record.model_file) != (
            self.backbones.get(record.candidate.base),
            self.model_file_of(record.candidate),
        ):
            return False
        return record.plugins.items() <= self.plugins.items()


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Of the fused network, with GFLOPs at 640 pixels."""

    graph: str
    params: int
    gflops: float


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Accuracy in one subset of the split, in percent."""

    precision: float
    recall: float
    f1: float
    map50: float
    map75: float
    map50_95: float
    # In the order of the classes; None for a class with no box in this subset.
    ap50: tuple[float | None, ...]
    ap50_95: tuple[float | None, ...]
    image_auroc: float | None = None  # It needs good parts. Format 1 did not store it.

    def of(self, metric: Metric) -> float:
        if (value := getattr(self, metric)) is None:
            raise InputError(
                f"A run has no {metric.label}: it was scored without good parts. Train with "
                "--good PATH, or choose another --metric."
            )
        return float(value)


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """One point of a learning curve. Epochs count from 1."""

    number: int
    loss: float
    val: Scores | None  # if it was validated
    seconds: float
    scoring_seconds: float = 0.0  # These are included in `seconds`.

    def accuracy(self, metric: Metric) -> float | None:
        return self.val.of(metric) if self.val else None


class Status(StrEnum):
    RUNNING = "running"
    STOPPED = "stopped"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True, kw_only=True)
class Run:
    """One candidate, trained once. It can belong to several protocols, with a name in each."""

    id: str
    protocol: str
    candidate: StoredCandidate
    seed: int
    cost: Cost
    input: Shape  # of one pass
    passes: int = 1  # over one image
    plugins: Revisions = field(default_factory=dict)
    model_file: str | None = None  # its revision
    backbone: str | None = None  # the hash of the hub's weights that it started from
    pretrained: float | None = None  # the share of its parameters that it started with
    status: Status = Status.RUNNING
    cause: str | None = None  # why it stopped or failed
    fails_again: bool = False  # in the same environment, if it has failed
    epochs: int = 0
    unsaved_epochs: int = 0  # the latest of those, which its checkpoint on disk lacks
    seconds: float = 0.0
    environment: Mapping[str, str] = field(default_factory=dict)  # in which it ended
    # Only a run that is done has the rest.
    best_epoch: int | None = None
    iou: float | None = None  # for NMS. Format 1 did not store it, and had only the recipe's.
    val: Scores | None = None
    test: Scores | None = None
    learned: Learned = field(default_factory=dict)
    checksums: Mapping[str, str] = field(default_factory=dict)  # by file name

    @property
    def workload(self) -> Workload:
        return Workload(self.cost.graph, self.input, self.passes)

    def named(self, candidate: Candidate, protocol: str) -> Self:
        """Its graph is timed by name, so that follows a model file which has moved."""
        cost = replace(self.cost, graph=str(candidate.graph)) if self.model_file else self.cost
        return replace(self, protocol=protocol, candidate=candidate, cost=cost)

    def scores_on(self, subset: Subset) -> Scores:
        scores = self.test if subset is Subset.TEST else self.val
        assert scores is not None, "only a run that is done has scores"
        return scores


@dataclass(frozen=True, kw_only=True)
class TimingSetup:
    """The conditions of a timing. Frame rates are comparable only under one setup."""

    hardware: str
    runtime: str
    batch: int
    classes: int
    image: Shape | None = None  # If there is one, its whole way is timed: scaling, network and NMS.


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A latency, relative to that of a reference graph which was timed in the same rounds."""

    workload: Workload
    setup: TimingSetup
    relative_latency: float
    reference_seconds: float
    settled: bool = True  # whether its rounds came to agree
    plugins: Revisions = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """How a search ends: its finalists and any rivals, on seeds 1 to `seeds`."""

    finalists: tuple[StoredCandidate, ...]
    baseline: StoredCandidate | None
    paper_model: StoredCandidate | None
    seeds: int
    metric: Metric
    limits: Limits
    screened: tuple[StoredCandidate, ...] = ()  # those among which seed 0 chose the finalists
    shorter_runs: tuple[str, ...] = ()  # the ids of those on lower rungs, which chose them too
    rivals_within_limits: tuple[StoredCandidate, ...] = ()

    @property
    def contenders(self) -> list[Candidate]:
        """Those that can be the pick."""
        rivals = self.rivals_within_limits if self.limits.given else self.rivals
        return list(dict.fromkeys([*self.finalists, *rivals]))

    @property
    def rivals(self) -> list[Candidate]:
        return [each for each in (self.baseline, self.paper_model) if each]

    @property
    def candidates(self) -> list[Candidate]:
        return list(dict.fromkeys([*self.finalists, *self.rivals]))

    @property
    def runs(self) -> list[tuple[Candidate, int]]:
        """Seed by seed, so that one which is cut short is a whole one with fewer seeds."""
        return [(each, seed) for seed in range(1, self.seeds + 1) for each in self.candidates]


@dataclass(frozen=True, kw_only=True)
class GridRecord:
    """A grid as `ablate` last ran it."""

    grid: Grid
    seeds: int
    subset: Subset
