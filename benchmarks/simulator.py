"""Simulated training on `full`, for comparing ways to search it. Nothing here is a measurement.

A world gives every architecture a true accuracy and a speed of learning, drawn at random. Costs are
real: exact parameters, and latency from the timings in full-96px.json. The shape of a curve
and the noise are those of short AdamW runs from scratch on NEU-DET.
"""

import zlib
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from optuna._hypervolume import compute_hypervolume

from fmsd.nas.costs.cost_model import CostModel
from fmsd.results.costs.bench_file import BenchFile
from fmsd.results.stats.pareto import undominated
from fmsd.results.store.records import Protocol
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.settings import Settings
from fmsd.search_spaces.slots import write_part
from fmsd.search_spaces.space import Space

SPACE = Space.load("full")
PROTOCOL = Protocol.create(
    data="",
    split="",
    settings=Settings(imgsz=96, epochs=12),
    precision="fp32",
    trainer_version=1,
    data_name="made-up runs",
    data_source="",
    classes=tuple("abcdef"),
    recipe_name="quick",
)
FRAME_RATES = BenchFile.load(Path(__file__).with_name("full-96px.json")).frame_rates()
estimate_cost = cache(CostModel(PROTOCOL, FRAME_RATES.latency).estimate)

# The share of its final score that a run has at each epoch, and the SD of that epoch's score.
SHAPE = np.array([0.06, 0.23, 0.44, 0.52, 0.68, 0.75, 0.83, 0.88, 0.92, 0.95, 0.98, 1.0])
EPOCH_NOISE = np.array([1.7, 3.0, 4.0, 6.0, 3.0, 4.0, 1.5, 1.3, 1.3, 1.2, 0.8, 0.6])
EPOCHS = len(SHAPE)
SEED_NOISE = 2.1

# In points: the mean and the SD, over worlds, of what each thing adds to the true accuracy.
TYPICAL = 50
PER_MILLION_PARAMETERS = 2
BASE, CALIBRATION, HEAD = (0, 1.5), (0, 1.0), (-1, 1.5)
STAR_AT_ANY_STAGE, STAR_AT_ONE_STAGE = (-0.1, 0.3), (0, 0.4)
SR_AT_ANY_STAGE, SR_AT_ONE_STAGE = (0, 0.1), (0, 0.15)
ANY_TWO_PARTS_TOGETHER = (0, 0.15)
# Each part also stretches the early epochs by this share, so that slow starters can end in front.
LAG = (0, 0.05)

# What is less accurate, larger or slower than this adds nothing: mAP50, millions, milliseconds.
REFERENCE_POINT = (44.0, 3.6, 32.0)


@dataclass(frozen=True)
class World:
    seed: int

    def accuracy(self, candidate: Candidate) -> float:
        pieces = _pieces(candidate)
        total = TYPICAL + PER_MILLION_PARAMETERS * (estimate_cost(candidate).params / 1e6 - 2.6)
        total += self._drawn(candidate.base, BASE)
        for piece in pieces:
            block, at, _ = piece.partition("@")
            if not at:
                total += self._drawn(piece, CALIBRATION if piece in ("cfc", "sfc") else HEAD)
            elif block.startswith("sr"):
                total += self._drawn(block, SR_AT_ANY_STAGE) + self._drawn(piece, SR_AT_ONE_STAGE)
            else:
                total += self._drawn(block, STAR_AT_ANY_STAGE)
                total += self._drawn(piece, STAR_AT_ONE_STAGE)
        pairs = (f"{first} {second}" for first, second in combinations(pieces, 2))
        return total + sum(self._drawn(pair, ANY_TWO_PARTS_TOGETHER) for pair in pairs)

    def curve(self, candidate: Candidate) -> np.ndarray:
        """The validation score of its run with seed 0, at each epoch."""
        rng = _generator(self.seed, f"run {candidate}")
        final = self.accuracy(candidate) + rng.normal(0, SEED_NOISE)
        lag = np.exp(sum(self._drawn(f"lag {piece}", LAG) for piece in _pieces(candidate)))
        progress = np.linspace(0, 1, EPOCHS + 1)
        shape = np.interp(progress[1:] ** lag, progress, [0, *SHAPE])
        return np.maximum(final * shape + rng.normal(0, EPOCH_NOISE), 0)

    def true_hypervolume(self, scores: dict[Candidate, float]) -> float:
        """Of the front that these measured scores give, with its members' true accuracies."""
        tried = list(scores)
        costs = np.array(
            [(estimate_cost(a).params / 1e6, estimate_cost(a).latency * 1e3) for a in tried]
        )
        front = undominated(np.column_stack([list(scores.values()), -costs]))
        losses = np.column_stack([[-self.accuracy(tried[i]) for i in front], costs[front]])
        reference = np.array(REFERENCE_POINT) * [-1, 1, 1]
        inside = losses[(losses < reference).all(axis=1)]
        return compute_hypervolume(inside, reference) if len(inside) else 0.0

    def _drawn(self, name: str, mean_and_sd: tuple[float, float]) -> float:
        mean, sd = mean_and_sd
        return mean + sd * _standard_normal(self.seed, name)


def _pieces(candidate: Candidate) -> list[str]:
    return sorted(write_part(*choice) for choice in candidate.choices)


def _generator(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


@cache
def _standard_normal(seed: int, name: str) -> float:
    return _generator(seed, name).normal()
