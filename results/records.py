"""What the ledger holds."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from ..search_spaces.architecture import Architecture, Named
from ..search_spaces.grid import Grid
from ..search_spaces.recipe import Metric, Settings
from .limits import Limits

SYNTHETIC = "synthetic"
SCREENING_SEED = 0  # A search tries every candidate on this seed.
COCO = "coco"  # as weights: Ultralytics' own for each base


def fingerprint(value: object) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


# For each block of a plug-in, the hash of its code.
Revisions = Mapping[str, str]


def revisions_in(name: object, revisions: Revisions) -> dict[str, str]:
    """Of the blocks in the name of an architecture, or of a part of one."""
    blocks = re.findall(r"[+/]([\w-]+)(?::[\w.]+)?(?:@|$)", str(name)) if revisions else ()
    return {block: revisions[block] for block in sorted(blocks) if block in revisions}


class Side(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"

    @property
    def prefix(self) -> str:
        """Of the fields that hold its scores. Validation's go bare."""
        return "test_" if self is Side.TEST else ""


@dataclass(frozen=True, kw_only=True)
class Split:
    sides: Mapping[str, Side]  # by the hash of each image's content; one left out has none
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
        return fingerprint(dict(self.sides))

    def digests(self, side: Side) -> set[str]:
        return {key.partition("-")[0] for key, own in self.sides.items() if own is side}


@dataclass(frozen=True, kw_only=True)
class PixelRange:
    """How images with more than 8 bits a channel are scaled. Data with none has no white level."""

    black_level: float = 0
    white_levels: tuple[int | float, ...] = ()  # two, where 12-bit and 16-bit images are mixed
    lowest_peak: float | None = None  # the highest value of the darkest image


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Everything but the architecture and the seed that determines a result."""

    data: str
    split: str
    settings: Settings
    precision: str
    arithmetic: int
    weights: tuple[str, ...] = ()  # the hashes of those to start from, or `coco`
    # The rest describes the protocol, and is no part of its key.
    data_name: str
    data_source: str
    classes: tuple[str, ...]
    recipe_name: str
    options: tuple[str, ...] = ()  # that give it to a command
    weights_name: str = ""
    parents: tuple[str, ...] = ()  # the runs among those weights
    plugins: Revisions = field(default_factory=dict)  # as last used; a run's id holds its own
    pixel_range: PixelRange = PixelRange()

    @cached_property
    def key(self) -> str:
        # Leaving out defaults lets a later release add a setting without orphaning stored runs.
        settings = self.settings.model_dump(mode="json", exclude_defaults=True, exclude={"amp"})
        fields = [self.data, self.split, settings, self.precision, self.arithmetic]
        return fingerprint([*fields, *self.weights])

    def run_id(self, architecture: Architecture, seed: int) -> str:
        plugins = revisions_in(architecture, self.plugins).values()
        return fingerprint([self.key, str(architecture), seed, *plugins])

    def is_current(self, record: "Run | Timing") -> bool:
        """Whether none of its plug-ins has been edited since."""
        return record.plugins.items() <= self.plugins.items()


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Of the folded network, with GFLOPs at 640 pixels."""

    graph: str
    params: int
    gflops: float


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Accuracy on one side of the split, in percent."""

    precision: float
    recall: float
    f1: float
    map50: float
    map75: float
    map50_95: float
    # In the order of the classes; None for a class with no box on this side.
    ap50: tuple[float | None, ...]
    ap50_95: tuple[float | None, ...]

    def of(self, metric: Metric) -> float:
        return float(getattr(self, metric))


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """One point of a learning curve. Epochs count from 1."""

    number: int
    loss: float
    val: Scores
    seconds: float


class Status(StrEnum):
    RUNNING = "running"
    STOPPED = "stopped"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True, kw_only=True)
class Run:
    """One architecture trained with one seed under one protocol."""

    id: str
    protocol: str
    architecture: Named
    seed: int
    cost: Cost
    plugins: Revisions = field(default_factory=dict)
    pretrained: float | None = None  # the share of its parameters that it started with
    status: Status = Status.RUNNING
    cause: str | None = None  # why it stopped or failed
    # Where it was heading when a search stopped it for being behind. Empty for any other run.
    forecast: Mapping[Metric, float] = field(default_factory=dict)
    fails_again: bool = False  # in the same environment, if it has failed
    epochs: int = 0
    seconds: float = 0.0
    environment: Mapping[str, str] = field(default_factory=dict)  # in which it ended
    # Only a run that is done has the rest.
    best_epoch: int | None = None
    val: Scores | None = None
    test: Scores | None = None
    learned_den: Mapping[str, float] = field(default_factory=dict)  # by stage
    checksums: Mapping[str, str] = field(default_factory=dict)  # by file name

    def scores_on(self, side: Side) -> Scores:
        scores = self.test if side is Side.TEST else self.val
        assert scores is not None, "only a run that is done has scores"
        return scores


@dataclass(frozen=True, kw_only=True)
class Bench:
    """The conditions of a timing. Timings are comparable only on one bench."""

    hardware: str
    runtime: str
    imgsz: int
    batch: int
    classes: int


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A latency, relative to that of a reference graph which was timed in the same rounds."""

    subject: str  # a folded graph, a part of one, or the id of a run that was timed end to end
    bench: Bench
    relative_latency: float
    reference_seconds: float
    settled: bool = True  # whether its rounds came to agree
    plugins: Revisions = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Contest:
    """How a search ends: its finalists and their two rivals, on seeds 1 to `seeds`."""

    finalists: tuple[Named, ...]
    baseline: Named
    paper_model: Named | None
    seeds: int
    metric: Metric
    limits: Limits
    screened: tuple[Named, ...] = ()  # those among which seed 0 chose the finalists
    rivals_within_limits: tuple[Named, ...] = ()

    @property
    def contenders(self) -> list[Architecture]:
        """Those that can be the pick."""
        rivals = self.rivals_within_limits if self.limits.given else self.rivals
        return list(dict.fromkeys([*self.finalists, *rivals]))

    @property
    def rivals(self) -> list[Architecture]:
        return [self.baseline, *filter(None, [self.paper_model])]

    @property
    def architectures(self) -> list[Architecture]:
        return list(dict.fromkeys([*self.finalists, *self.rivals]))

    @property
    def runs(self) -> list[tuple[Architecture, int]]:
        """Seed by seed, so that a contest which is cut short is a whole one with fewer seeds."""
        return [(each, seed) for seed in range(1, self.seeds + 1) for each in self.architectures]


@dataclass(frozen=True, kw_only=True)
class Study:
    """A grid as `ablate` last ran it."""

    grid: Grid
    seeds: int
    side: Side
