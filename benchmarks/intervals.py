"""Whether `fmsd ablate` is honest: its intervals and verdicts, on simulated grids with known truth.

A run's score is a mean over images of its cell's true score plus independent normal terms: one for
the seed, one for the run, one for the image, one for the cell on that image, and one for the run on
that image. Run it with `python benchmarks/intervals.py`.
"""

import gc
from dataclasses import dataclass

import numpy as np

from fmsd.results.metrics.average_precision import image_resamples
from fmsd.results.stats.effects import Observations, Verdict, estimate_effects
from fmsd.search_spaces.contrasts import contrasts
from fmsd.search_spaces.grid import load_grids

GRIDS_PER_SCENARIO = 5000
IMAGES = 60
RESAMPLES = 200


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """Noise is the SD that it gives one score, in points."""

    grid: str
    seeds: int = 3
    run_noise: float = 1.0
    cell_by_image_noise: float = 0.0
    run_by_image_noise: float = 0.0
    lost_runs: int = 0
    first_effect: float = 0.0  # of the grid's first factor; nothing else has any


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """In percent."""

    coverage: float  # of intervals that hold the truth
    any_verdict: float  # of grids where anything helps or hurts
    found: float  # of grids where the first term helps


IMAGE_NOISE = {"run_noise": 0.7, "run_by_image_noise": 0.7, "cell_by_image_noise": 0.5}
NO_EFFECT = {
    "2³, no image noise": Scenario(grid="fmsd-modules"),
    "2³": Scenario(grid="fmsd-modules", **IMAGE_NOISE),
    "2³, image noise dominant": Scenario(grid="fmsd-modules", cell_by_image_noise=1.5),
    "2³, two runs lost": Scenario(grid="fmsd-modules", lost_runs=2, **IMAGE_NOISE),
    "2²": Scenario(grid="fmsd-csfcn", **IMAGE_NOISE),
    "2², image noise dominant": Scenario(grid="fmsd-csfcn", cell_by_image_noise=1.5),
    "2², two seeds": Scenario(grid="fmsd-csfcn", seeds=2, **IMAGE_NOISE),
    "two rows": Scenario(grid="yolo11n+cfc", **IMAGE_NOISE),
    "two rows, image noise dominant": Scenario(grid="yolo11n+cfc", cell_by_image_noise=1.5),
    "two rows, two seeds": Scenario(grid="yolo11n+cfc", seeds=2, **IMAGE_NOISE),
    "scd-modules": Scenario(grid="scd-modules", **IMAGE_NOISE),
    "fmsd-den": Scenario(grid="fmsd-den", **IMAGE_NOISE),
    "scd-compare": Scenario(grid="scd-compare", **IMAGE_NOISE),
}
THREE_POINTS = Scenario(grid="fmsd-modules", first_effect=3)
THREE_POINTS_IN_QUICK_RUNS = Scenario(grid="fmsd-modules", first_effect=3, run_noise=2.1)


def simulate(scenario: Scenario, grids: int = GRIDS_PER_SCENARIO) -> Outcome:
    rng, grid = np.random.default_rng(0), load_grids(scenario.grid)[0]
    number = {candidate: index for index, candidate in enumerate(grid.candidates)}
    weights = {
        contrast.term: {number[cell]: weight for cell, weight in contrast.weights().items()}
        for contrast in contrasts(grid)
    }
    first = next(iter(weights))
    true_scores = np.array(
        [scenario.first_effect * (weights[first].get(n, 0) > 0) for n in number.values()]
    )
    truth = {
        term: sum(true_scores[n] * w for n, w in each.items()) for term, each in weights.items()
    }

    covered, any_verdict, found = [], [], []
    gc.freeze()  # statsmodels collects garbage on every call
    for _ in range(grids):
        effects = estimate_effects(_observe(scenario, true_scores, rng), weights)
        covered += [each.low <= truth[term] <= each.high for term, each in effects.items()]
        any_verdict.append(any(each.verdict != Verdict.CANNOT_TELL for each in effects.values()))
        found.append(effects[first].verdict == Verdict.HELPS)
    gc.unfreeze()
    return Outcome(
        coverage=100 * np.mean(covered),
        any_verdict=100 * np.mean(any_verdict),
        found=100 * np.mean(found),
    )


def _observe(scenario: Scenario, true_scores: np.ndarray, rng: np.random.Generator) -> Observations:
    every_run = len(true_scores) * scenario.seeds
    kept = rng.permutation(every_run)[scenario.lost_runs :]
    cells, seeds = np.divmod(kept, scenario.seeds)

    def per_image(noise: float, columns: int) -> np.ndarray:
        return rng.normal(0, noise * np.sqrt(IMAGES), (IMAGES, columns))

    on_each_image = (
        true_scores[cells]
        + rng.normal(0, 0.5, scenario.seeds)[seeds]
        + rng.normal(0, scenario.run_noise, len(kept))
        + per_image(3.0, 1)
        + per_image(scenario.cell_by_image_noise, len(true_scores))[:, cells]
        + per_image(scenario.run_by_image_noise, len(kept))
    )
    return Observations(
        cells=cells.tolist(),
        seeds=seeds.tolist(),
        scores=on_each_image.mean(axis=0),
        resampled=image_resamples(IMAGES, RESAMPLES) @ on_each_image / IMAGES,
        images=IMAGES,
    )


if __name__ == "__main__":
    print("| grid with no real effect | intervals that cover | grids with any verdict |")
    print("|---|---:|---:|")
    for name, scenario in NO_EFFECT.items():
        outcome = simulate(scenario)
        print(f"| {name} | {outcome.coverage:.1f}% | {outcome.any_verdict:.1f}% |")
    for scenario in (THREE_POINTS, THREE_POINTS_IN_QUICK_RUNS):
        outcome = simulate(scenario)
        print(f"\nA 3-point effect, with a run's SD at {scenario.run_noise}:", end=" ")
        print(f"found in {outcome.found:.1f}%, coverage {outcome.coverage:.1f}%")
