"""How sure a difference between candidates is, given noisy seeds and a finite set of images.

Scores are fitted as cell + seed, and what that leaves over is the seed noise, pooled over all
cells. Seeds are never resampled: three of them are far too few for a bootstrap. The images are, and
add what seeds cannot show: that the same runs would differ by more or less on other images.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean, variance
from typing import Generic, TypeVar

import numpy as np
from scipy import stats
from statsmodels.stats.multitest import multipletests

from ..metrics.matching import Floats
from .intervals import ALPHA, Interval, t_interval, variance_share

POWER = 0.8
_NEGLIGIBLE = 1e-9

Cell = TypeVar("Cell", bound=Hashable)


class Verdict(StrEnum):
    HELPS = "helps"
    HURTS = "hurts"
    CANNOT_TELL = "can't tell"


@dataclass(frozen=True, kw_only=True)
class Observations(Generic[Cell]):
    """One entry, or one column, for each run."""

    cells: Sequence[Cell]
    seeds: Sequence[int]
    scores: Floats
    resampled: Floats  # a row for each bootstrap sample of the images, the same for all runs
    images: int


@dataclass(frozen=True, kw_only=True)
class Noise:
    """The variance of one estimate, by its source."""

    seed: float  # With folds, this is all of it.
    seed_freedom: float
    run_by_image: float = 0  # the part of `seed` that comes from scoring each run on so few images
    image: float = 0
    images: int = 0

    @property
    def freedom(self) -> float:
        """The seeds', raised as far as the better-known image variance outweighs theirs.

        With the seeds' alone, small grids get intervals that are far too wide. Satterthwaite's
        formula squares the ratio, and gives too many false verdicts.
        """
        raised = 1 + (self.seed_freedom - 1) * (self.seed + self.image) / self.seed
        return max(self.seed_freedom, min(raised, self.images - 1))

    @property
    def error(self) -> float:
        return float(np.sqrt(self.seed + self.image))

    def detectable(self, terms: int) -> float:
        """The smallest effect that would get its verdict four times in five, among so many."""
        quantiles = stats.t.ppf([1 - ALPHA / 2 / terms, POWER], self.freedom)
        return float(np.sum(quantiles)) * self.error

    def with_twice_the_images(self) -> "Noise":
        saved = min(self.run_by_image, self.seed) / 2
        return replace(
            self,
            seed=self.seed - saved,
            run_by_image=saved,
            image=self.image / 2,
            images=2 * self.images,
        )

    def with_twice_the_seeds(self, seeds: int) -> "Noise":
        return replace(
            self,
            seed=self.seed / 2,
            run_by_image=self.run_by_image / 2,
            seed_freedom=self.seed_freedom * (2 * seeds - 1) / (seeds - 1),
        )


@dataclass(frozen=True, kw_only=True)
class Effect:
    """Only the estimate, where the runs say nothing about their own noise."""

    estimate: float
    noise: Noise | None = None
    interval: Interval | None = None
    adjusted_p: float | None = None
    verdict: Verdict | None = None

    @property
    def low(self) -> float | None:
        return self.interval.low if self.interval else None

    @property
    def high(self) -> float | None:
        return self.interval.high if self.interval else None

    @property
    def lost_to_holm(self) -> bool:
        """Whether it has no verdict although its own interval misses zero."""
        misses_zero = self.interval is not None and self.interval.excludes_zero
        return misses_zero and self.verdict is Verdict.CANNOT_TELL


def estimate_effects(
    observed: Observations[Cell], contrasts: Mapping[str, Mapping[Cell, float]]
) -> dict[str, Effect]:
    """Each interval holds on its own; verdicts are corrected, by Holm, over all the contrasts.

    A contrast is left out if its cells share no seed, directly or through others.
    """
    cells, seeds = list(dict.fromkeys(observed.cells)), list(set(observed.seeds))
    in_cell = np.eye(len(cells))[[cells.index(cell) for cell in observed.cells]]
    in_block = np.eye(len(seeds))[[seeds.index(seed) for seed in observed.seeds]]
    design = np.hstack([in_cell, in_block])
    fit = np.linalg.pinv(design, rtol=_NEGLIGIBLE)
    freedom = len(design) - int(np.linalg.matrix_rank(design))

    # A contrast of cells becomes a weighted sum of runs, which need not be balanced.
    run_weights = {}
    for term, contrast in contrasts.items():
        of_seeds = [sum(contrast.values()) / len(seeds)] * len(seeds)  # zero for any difference
        wanted = np.array([contrast.get(cell, 0) for cell in cells] + of_seeds)
        if np.allclose(wanted @ fit @ design, wanted):
            run_weights[term] = wanted @ fit

    def residual_variance(scores: Floats) -> float:
        residuals = scores - scores @ (design @ fit)
        return float(np.mean(np.sum(residuals**2, axis=-1)) / freedom) if freedom else 0.0

    estimates = {term: float(weights @ observed.scores) for term, weights in run_weights.items()}
    seed_variance = residual_variance(observed.scores)
    if seed_variance < _NEGLIGIBLE or not estimates:
        return {term: Effect(estimate=estimate) for term, estimate in estimates.items()}

    wobble = observed.resampled - observed.resampled.mean(axis=0)
    run_by_image = residual_variance(wobble)
    noises = {}
    for term, weights in run_weights.items():
        spread = float(weights @ weights)
        # The bootstrap also sees each run's own luck with the images, which the seeds already hold.
        image = float(np.mean((wobble @ weights) ** 2)) - run_by_image * spread
        noises[term] = Noise(
            seed=seed_variance * spread,
            run_by_image=run_by_image * spread,
            image=max(image, 0.0),
            seed_freedom=freedom,
            images=observed.images,
        )
    return _judge(estimates, noises)


def estimate_mean(observed: Observations[Cell], cell: Cell) -> Effect:
    """One cell's own score. What a seed does to all cells alike cancels in no difference here."""
    unblocked = replace(observed, seeds=[0] * len(observed.seeds))
    mean = estimate_effects(unblocked, {"mean": {cell: 1}})["mean"]
    if (noise := mean.noise) is None or noise.seed_freedom > 1:
        return mean
    # Two seeds alone would make it span every score, although the images' share is well known.
    shares = np.array([noise.seed, noise.image]) / noise.error**2
    freedom = 1 / float(shares**2 @ [1, 1 / max(noise.images - 1, 1)])  # Satterthwaite's
    return replace(mean, interval=t_interval(mean.estimate, noise.error**2, freedom))


def estimate_over_folds(
    scores: Mapping[Cell, Mapping[int, float]],
    folds: int,
    contrasts: Mapping[str, Mapping[Cell, float]],
) -> dict[str, Effect]:
    """As `estimate_effects`, from each cell's scores by seed. Seeds take the folds in turn."""
    estimates, noises = {}, {}
    for term, contrast in contrasts.items():
        by_fold = defaultdict(list)
        for seed in sorted(set.intersection(*(set(scores[cell]) for cell in contrast))):
            by_fold[seed % folds].append(sum(w * scores[c][seed] for c, w in contrast.items()))
        if not (means := list(map(fmean, by_fold.values()))):
            continue
        estimates[term] = fmean(means)
        if means[1:] and (spread := variance(means)) > _NEGLIGIBLE:
            corrected = spread * variance_share(len(means), folds)
            noises[term] = Noise(seed=corrected, seed_freedom=len(means) - 1)
    judged = _judge({term: estimates[term] for term in noises}, noises) if noises else {}
    return {term: judged.get(term, Effect(estimate=each)) for term, each in estimates.items()}


def _judge(estimates: Mapping[str, float], noises: Mapping[str, Noise]) -> dict[str, Effect]:
    values = np.array(list(estimates.values()))
    errors = np.array([noise.error for noise in noises.values()])
    freedom = np.array([noise.freedom for noise in noises.values()])
    real, adjusted, *_ = multipletests(2 * stats.t.sf(abs(values) / errors, freedom), ALPHA, "holm")
    return {
        term: Effect(
            estimate=estimate,
            noise=noises[term],
            interval=t_interval(estimate, noises[term].error ** 2, noises[term].freedom),
            adjusted_p=float(adjusted[index]),
            verdict=_verdict(estimate, real[index]),
        )
        for index, (term, estimate) in enumerate(estimates.items())
    }


def _verdict(estimate: float, is_real: bool) -> Verdict:
    if not is_real:
        return Verdict.CANNOT_TELL
    return Verdict.HELPS if estimate > 0 else Verdict.HURTS
