"""The statistics and the sampler, each on many made-up experiments whose truth is known."""

import folds
import intervals
import pytest
from search import race


@pytest.mark.parametrize("name", ["2³", "2²", "two rows", "scd-modules", "fmsd-den"])
def test_intervals_cover_and_nothing_gets_a_false_verdict(name):
    outcome = intervals.simulate(intervals.NO_EFFECT[name], grids=5000)
    assert 93 <= outcome.coverage <= 98
    assert outcome.any_verdict <= 6


def test_intervals_over_folds_cover_where_plain_ones_do_not():
    outcome = folds.simulate(folds.SCENARIOS["nearest neighbour"], datasets=1000)
    assert outcome.uncorrected < 90 < 93 <= outcome.coverage <= 98
    assert outcome.any_verdict <= 6


def test_three_points_are_found():
    outcome = intervals.simulate(intervals.THREE_POINTS, grids=5000)
    assert 93 <= outcome.coverage <= 98
    assert outcome.found > 90


def test_the_search_benchmark_runs_and_fmsd_leads():
    volumes = {name: race(name, 0, budgets=[25])[0] for name in ("fmsd", "random search")}
    assert volumes["fmsd"] > volumes["random search"] > 0
