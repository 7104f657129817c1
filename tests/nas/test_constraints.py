import random
from pathlib import Path

import pytest
from helpers import a_protocol, fmsd, made_up_cost
from hypothesis import given, settings
from hypothesis import strategies as st
from typer import BadParameter

from fmsd.cli.options import amounts
from fmsd.nas.costs.cost_model import CostModel
from fmsd.nas.costs.counts import cost_of
from fmsd.nas.search.constraints import Constraints
from fmsd.results.costs.limits import Limits
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.space import Space

SMALL = Space.of(
    {
        "base": ["yolo11n", "yolo12n"],
        "stages": {"p2": ["star", "sr"], "p4": ["plain", "star", "star-caa"]},
        "cfc": [False, True],
        "head": ["lscd", "stock"],
    }
)
EVERY_NETWORK = list(Constraints(SMALL, made_up_cost, Limits()).shuffled(random.Random(0)))


def limit(low, high):
    return st.none() | st.integers(low, high)


@settings(max_examples=40)
@given(limit(30_000, 55_000), limit(50, 80), limit(10, 20))
def test_what_fits_is_found(params, gflops, fps):
    limits = Limits(params=params, gflops=gflops, fps=fps)
    worst = {a: max(limits.excess(made_up_cost(a)).values(), default=0) for a in EVERY_NETWORK}
    constraints = Constraints(SMALL, made_up_cost, limits)
    found = list(constraints.shuffled(random.Random(0)))
    assert len(worst) == SMALL.size
    assert sorted(map(str, found)) == sorted(str(a) for a in worst if worst[a] <= 0)
    assert found or worst[constraints.nearest()] == pytest.approx(min(worst.values()))


def test_in_a_large_space_the_few_that_fit_are_found():
    space = Space.load("placement")
    cheapest = Constraints(space, made_up_cost, Limits(params=1)).nearest()
    least = made_up_cost(cheapest).params
    constraints = Constraints(space, made_up_cost, Limits(params=least + 1000))
    found = list(constraints.shuffled(random.Random(0)))
    graphs = {each for each in space.graphs if made_up_cost(each).params <= least + 1000}
    assert min(made_up_cost(each).params for each in graphs) == least
    assert len(set(found)) == len(found)
    assert {each.graph for each in found} == graphs


def test_an_estimate_has_the_exact_cost_and_a_limit_at_it_admits_it():
    stages = {"each": ["plain", "sr", "star"]}
    space = Space.of({"base": "yolo11n", "stages": stages, "cfc": [0, 1], "fixed": "sfc+lsdecd"})
    estimate = CostModel(a_protocol(), lambda _: 1).estimate
    network = Candidate.parse("yolo11n+star@p3,bu4+sr@p2+cfc+sfc+lsdecd")
    cost = cost_of(network, 1)
    assert estimate(network)[:2] == (cost.params, cost.gflops)
    assert network in Constraints(space, estimate, Limits(params=cost.params, gflops=cost.gflops))
    assert network not in Constraints(space, estimate, Limits(params=cost.params - 1))


def test_limits_that_nothing_meets_are_refused_with_the_nearest():
    refusal = fmsd(
        "search", "--space", "den", "--max-params", "2M", "--min-fps", 5, status=2
    ).stderr
    assert "The nearest is yolo12n-turbo, with 2,508,929 parameters" in refusal
    assert not Path("fmsd-runs").exists()


@pytest.mark.parametrize(
    ("parse", "spellings", "value"),
    [
        (
            amounts.parameters,
            ["2.5M", "2.5 m", "2500k", "2,500,000", "2500000", "2.5e6"],
            2_500_000,
        ),
        (amounts.seconds, ["1.5h", "90m", "1h30m", "1 hour 30 min", "5400S"], 5400),
    ],
)
def test_amounts_read_as_people_type_them(parse, spellings, value):
    assert {parse(text) for text in spellings} == {value}


@pytest.mark.parametrize(
    ("parse", "mistakes"),
    [
        (amounts.parameters, ["2.5", "2,5M", "2.5MB", "-1M", "nan", ""]),
        (amounts.seconds, ["2", "0h", "1h30", "-1h", "2 weeks", "5ms", ""]),
        (amounts.positive, ["0", "-5", "nan", "inf", "6,5"]),
    ],
)
def test_an_ambiguous_amount_is_refused(parse, mistakes):
    for text in mistakes:
        with pytest.raises(BadParameter, match="Write it as"):
            parse(text)
