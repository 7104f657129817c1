"""How a search ends, on made-up runs of the `head` space."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    a_protocol,
    a_run,
    fmsd,
    fmsd_json,
    on,
    pretend_run,
    pretend_timed,
)

from fmsd.cli.render.console import stdout
from fmsd.nas.execution.time_estimate import Pace, TimeEstimate
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.search.calibration import Calibration
from fmsd.nas.search.finalists import Promotion
from fmsd.nas.search.screening import Screening
from fmsd.results.analysis.confirmation import pick
from fmsd.results.analysis.selection import find_best
from fmsd.results.costs.goal import Goal
from fmsd.results.costs.limits import Limits
from fmsd.results.metrics.average_precision import image_resamples
from fmsd.results.stats.effects import Observations, estimate_mean
from fmsd.results.store.records import Confirmation, Status, Subset, Workload
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.settings import Metric
from fmsd.search_spaces.shape import Shape
from fmsd.search_spaces.space import Space

LUCKY, SOLID, SLOW = "yolo11n+lscd", "yolo11n+lsdecd", "yolo12n-turbo+lscd"
SCD = str(Candidate.parse("scd-yolo"))
# The share of boxes found: on seed 0, then on the others' validation and on their test.
SHARES = {
    SLOW: (0.99, 0.9, 0.9),
    LUCKY: (0.9, 0.5, 0.95),
    SOLID: (0.8, 0.8, 0.7),
    "yolo12n-turbo+lsdecd": (0.7, 0.6, 0.6),
    SCD: (0.55, 0.7, 0.7),
    "yolo11n": (0.4, 0.3, 0.3),
    "fmsd-yolo12": (0.3, 0.3, 0.3),
    "yolo12n-turbo": (0.2, 0.3, 0.3),
}
SEARCH = ["search", "--space", "head", "--min-fps", 80]


def pretend(tiny, seeds, skill=1):
    """Every network of the space is timed, so its predictions are its measurements."""
    experiment = prepare_experiment(
        Workspace(Path("fmsd-runs")), data=str(tiny), recipe="smoke", device="cpu"
    )
    rng = np.random.default_rng(0)
    for name, (first, val, test) in SHARES.items():
        for seed in range(seeds):
            shares = (
                {Subset.VAL: val, Subset.TEST: test}
                if seed
                else dict.fromkeys(("val", "test"), first)
            )
            pretend_run(experiment, name, seed, {s: skill * y for s, y in shares.items()}, rng)
        pretend_timed(experiment, {str(Candidate.parse(name)): 79 if name in (SLOW, SCD) else 100})
    return experiment


def test_the_pick_is_the_best_finalist_on_fresh_validation_seeds(tiny, monkeypatch):
    experiment = pretend(tiny, seeds=4)
    printed = fmsd_json(*SEARCH, *on(tiny))
    chosen, roles = printed["pick"], {r["architecture"]: r["role"] for r in printed["contestants"]}
    assert roles == {
        LUCKY: "finalist",
        SOLID: "pick",
        "yolo12n-turbo+lsdecd": "finalist",
        "yolo11n": "baseline",
        SCD: "paper model",
    }
    fresh = [experiment.run(Candidate.parse(SOLID), seed).test.map50 for seed in (1, 2, 3)]
    assert chosen["test_map50"] == pytest.approx(np.mean(fresh))
    assert chosen["test_map50_low"] < 70 < chosen["test_map50_high"]
    exported = find_best(experiment.workspace).run
    assert (chosen["id"], chosen["run_test_map50"]) == (exported.id, exported.test.map50)
    assert [each["verdict"] for each in chosen["against"]] == ["better", "can't tell"]
    assert {r["architecture"] for r in printed["rows"] if r["over_limit"]} == {SLOW, SCD}
    assert fmsd_json("pareto")["pick"]["architecture"] == SOLID

    monkeypatch.setattr(stdout, "size", (80, 50))
    lines = fmsd(*SEARCH, *on(tiny)).stdout.splitlines()
    words = " ".join(" ".join(lines).split())
    assert max(map(len, lines)) <= 80
    for said in ("over: FPS", "It beats YOLOv11n, the baseline", "would have detected", "mattered"):
        assert said in words


def test_where_nothing_was_learnt_there_is_no_pick_and_no_verdict(tiny):
    pretend(tiny, seeds=4, skill=0.01)
    searched, ablated = fmsd_json(*SEARCH, *on(tiny)), fmsd_json("ablate", LUCKY, *on(tiny))
    assert (searched["pick"], [each["verdict"] for each in ablated["effects"]]) == (None, [None])
    assert all("learnt nothing" in each["warnings"][0] for each in (searched, ablated))


def test_a_timing_made_on_a_busy_machine_does_not_refuse_a_search(tiny):
    experiment = pretend(tiny, seeds=1)
    busy = [
        replace(each, relative_latency=each.relative_latency / 2**20 * 100, reference_seconds=10)
        for each in experiment.frame_rates().timings.values()
    ]
    experiment.workspace.ledger.save_timings(busy)
    assert experiment.frame_rates().fps(Workload("yolo11n", Shape(64, 64))) == pytest.approx(0.1)
    fmsd("search", "--space", "head", "--min-fps", 0.5, "--confirm", 0, *on(tiny))
    assert experiment.frame_rates().fps(Workload(LUCKY, Shape(64, 64))) > 0.5


def test_finalists_come_from_seed_zero_and_train_seed_by_seed(tiny):
    pretend(tiny, seeds=2)
    rows = fmsd_json(*SEARCH, *on(tiny), "--dry-run")["rows"]
    assert [row["seed"] for row in rows if not row["cached"]] == [2] * 5 + [3] * 5
    assert rows[-5]["architecture"] == LUCKY


def test_finalists_are_compared_on_the_seeds_that_all_have():
    steady, short = Candidate.parse(SOLID), Candidate.parse(LUCKY)
    confirmation = Confirmation(
        finalists=(steady, short),
        baseline=steady,
        paper_model=None,
        seeds=2,
        metric=Metric.MAP50,
        limits=Limits(),
    )
    runs = [
        a_run(a_protocol(), n, y, seed=s)
        for n, s, y in [(SOLID, 1, 53), (SOLID, 2, 49), (LUCKY, 1, 52)]
    ]
    failed = a_run(a_protocol(), LUCKY, 0, seed=2, status=Status.FAILED)
    picks = [pick(confirmation, each) for each in (runs[:2], runs, [*runs, failed])]
    assert [each and each.candidate for each in picks] == [
        None,
        steady,
        steady,
    ]


@pytest.mark.parametrize(
    ("options", "reason"), [(["--confirm", 0], "partly luck"), (["--min-fps", 105], "105 FPS")]
)
def test_no_pick_is_explained(tiny, options, reason):
    pretend(tiny, seeds=1)
    printed = fmsd_json(*SEARCH, *on(tiny), *options)
    assert (printed["pick"], reason in printed["notes"][-1]) == (None, True)


@pytest.mark.parametrize(
    ("hours", "shape"), [(9, (3, 3)), (5.5, (3, 2)), (4.5, (2, 2)), (2.5, (2, 1)), (1, (3, 3))]
)
def test_a_confirmation_shrinks_to_the_time_left(tiny, hours, shape):
    experiment = pretend(tiny, seeds=1)
    goal = Goal(limits=Limits(fps=80), setup=experiment.timing_setup)
    constraints = Calibration(experiment, Space.load("head"), goal).constraints()
    screening = Screening(experiment=experiment, constraints=constraints, trials=9)
    settings = experiment.protocol.settings
    an_hour_a_run = Pace(6.5 * 64**2 * settings.batch, 3600 / settings.epochs)
    estimate = TimeEstimate(experiment=experiment, paces=[an_hour_a_run])
    promotion = Promotion(screening=screening, goal=goal, seeds=3)
    confirmation = promotion.confirmation_within(hours * 3600, estimate)
    assert (len(confirmation.finalists), confirmation.seeds) == shape


def test_the_interval_of_one_mean_covers_the_truth():
    rng, covered = np.random.default_rng(0), 0
    cells, seeds = np.divmod(np.arange(15), 3)
    for _ in range(1000):
        shared = rng.normal(0, 0.5, 3)[seeds] + rng.normal(0, 15, (60, 1))
        by_image = shared + rng.normal(0, 1, 15) + rng.normal(0, 5, (60, 15))
        observed = Observations(
            cells=cells.tolist(),
            seeds=seeds.tolist(),
            scores=by_image.mean(axis=0),
            resampled=image_resamples(60, 200) @ by_image / 60,
            images=60,
        )
        mean = estimate_mean(observed, 0)
        covered += mean.low <= 0 <= mean.high
    assert 930 <= covered <= 980
