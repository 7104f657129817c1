import random
from pathlib import Path

import pytest
from helpers import fmsd, made_up_price, pretend_speeds
from hypothesis import given, settings
from hypothesis import strategies as st
from typer import BadParameter

from fmsd.cli import amounts
from fmsd.nas.model.cost import cost_of
from fmsd.nas.model.prices import Prices
from fmsd.nas.tuning.affordable import Affordable
from fmsd.results.limits import Limits
from fmsd.search_spaces.architecture import Architecture
from fmsd.search_spaces.space import Space

SMALL = Space(
    base=["yolo11n", "yolo12n"],
    stages={"p2": ["star", "sr"], "p4": ["plain", "star", "star-caa"]},
    cfc=[False, True],
    head=["lscd", "stock"],
)
EVERY_NETWORK = list(Affordable(SMALL, made_up_price, Limits()).shuffled(random.Random(0)))


def limit(low, high):
    return st.none() | st.integers(low, high)


@settings(max_examples=40)
@given(limit(15_000, 45_000), limit(30, 70), limit(12, 30))
def test_what_fits_is_found_without_trying_the_rest(params, gflops, fps):
    limits = Limits(params=params, gflops=gflops, fps=fps)
    worst = {a: max(limits.excess(made_up_price(a)).values(), default=0) for a in EVERY_NETWORK}
    affordable = Affordable(SMALL, made_up_price, limits)
    found = list(affordable.shuffled(random.Random(0)))
    assert len(worst) == SMALL.size
    assert sorted(map(str, found)) == sorted(str(a) for a in worst if worst[a] <= 0)
    assert found or worst[affordable.nearest()] == pytest.approx(min(worst.values()))


def test_a_price_is_the_exact_cost_and_a_limit_at_it_admits_it():
    stages = {"each": ["plain", "sr", "star"]}
    space = Space(base="yolo11n", stages=stages, cfc=[False, True], sfc=True, head="lsdecd")
    prices = Prices(space, 3, pretend_speeds(space))
    network = Architecture.parse("yolo11n+star@p3,bu4+sr@p2+cfc+sfc+lsdecd")
    cost, price = cost_of(network, 3), prices.of(network)
    assert (price.params, round(price.gflops, 3)) == (cost.params, cost.gflops)
    assert network in Affordable(space, prices.of, Limits(params=cost.params, gflops=cost.gflops))
    assert network not in Affordable(space, prices.of, Limits(params=cost.params - 1))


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
