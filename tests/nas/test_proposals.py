"""What a search asks for and what it stops, with made-up results in the place of training."""

from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
import shortcuts
from helpers import a_run, made_up_cost
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.trial import TrialState

from fmsd.nas.costs.cost_model import CostModel
from fmsd.nas.experiment import Experiment
from fmsd.nas.search.constraints import Constraints
from fmsd.nas.search.pruner import Pruner
from fmsd.nas.search.sampler import Sampler
from fmsd.nas.search.screening import Screening
from fmsd.results.analysis.choices import choices_that_mattered
from fmsd.results.costs.limits import CostEstimate, Limits
from fmsd.results.published.tables import papers_configurations
from fmsd.results.store.records import Epoch, Status
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.settings import Metric
from fmsd.search_spaces.space import Space

FULL = Space.load("full")


def a_sampler(space, **limits):
    return Sampler(Constraints(space, made_up_cost, Limits(**limits)))


@settings(max_examples=10)
@given(st.sampled_from(["den", "csfcn", "head"]), st.randoms(use_true_random=True))
def test_each_architecture_is_proposed_once_until_none_is_left(name, random):
    space, scores = Space.load(name), {}
    sampler = a_sampler(space)
    while candidate := sampler.propose(scores):
        assert candidate in space
        assert candidate not in scores
        scores[candidate] = random.choice([random.random(), random.random(), None])
    assert len(scores) == space.size


def test_proposals_improve_on_results():
    def stars(candidate):
        return sum(option == "star" for _, option in candidate.choices)

    sampler, scores = a_sampler(FULL), {}
    for _ in range(30):
        candidate = sampler.propose(scores)
        scores[candidate] = 10 * stars(candidate)
    counts = list(map(stars, scores))
    assert fmean(counts[-10:]) > fmean(counts[:5]) + 2


def test_optuna_learns_of_scores_and_of_rejections():
    sampler, known = a_sampler(FULL, params=33_000), Candidate.parse("yolo11n+lscd")
    scores = {known: 70}
    for _ in range(5):
        scores[sampler.propose(scores)] = None
    assert all(made_up_cost(each).params <= 33_000 for each in list(scores)[1:])
    first, *rejected = sampler.study.get_trials(states=[TrialState.COMPLETE])
    estimate = made_up_cost(known)
    assert (first.params["head"], first.values) == ("lscd", [70, estimate.params, estimate.latency])
    assert rejected
    assert all(trial.constraints["params"] > 0 for trial in rejected)


def test_the_summary_finds_the_choice_that_matters():
    rng = np.random.default_rng(0)
    drawn = [FULL.draw(lambda _, options: str(rng.choice(options))) for _ in range(40)]
    first, *rest = choices_that_mattered({a: 50 + 4 * a.has("sfc") + rng.normal() for a in drawn})
    assert (first.name, first.interval.low < 4 < first.interval.high, first.interval.low > 0) == (
        "sfc",
        True,
        True,
    )
    assert sum(each.interval.excludes_zero for each in rest) <= 2
    assert choices_that_mattered(dict.fromkeys(drawn, 0.0)) == []


def test_parts_that_were_only_tried_together_are_one_choice():
    names = ["scd-yolo", *(f"yolo11n+sr:0.{n}@p2" for n in range(1, 9))]
    scores = {Candidate.parse(name): 50.0 + index for index, name in enumerate(names)}
    found = [each.name for each in choices_that_mattered(scores) if "sr" not in each.name]
    assert found == ["star-caa@all+lsdecd"]


@pytest.fixture
def experiment(tiny):
    return Experiment.prepare(
        Workspace(Path()), data=str(tiny), recipe="smoke", changes=["epochs=8"]
    )


def a_search(experiment, name, trials, limits=None, **options):
    """Every base is predicted at 100 FPS, and each part adds a millisecond."""

    def latency(workload):
        return (10 + len(Candidate.parse(workload.subject).choices)) / 1000

    estimate, limits = CostModel(experiment.protocol, latency).estimate, limits or Limits()
    constraints = Constraints(Space.load(name), estimate, limits.for_predictions())
    return Screening(experiment=experiment, constraints=constraints, trials=trials, **options)


def pretend(search, status=Status.DONE, **fields):
    trained, experiment, plan = [], search.experiment, search.plan()
    for candidate, seed in chain(product(plan.queued, [0]), search.proposals(plan.to_propose)):
        run = a_run(experiment.protocol, str(candidate), len(trained), seed=seed, status=status)
        experiment.workspace.ledger.save(replace(run, **fields))
        trained.append(candidate)
    return trained


def test_papers_go_first_and_a_larger_number_extends(experiment):
    first, *later = (pretend(a_search(experiment, "den", trials)) for trials in (2, 2, 1, 5, 99))
    assert first[:13] == papers_configurations(Space.load("den"))
    assert [len(trained) for trained in (first, *later)] == [15, 0, 0, 3, 12]
    assert len({each for trained in (first, *later) for each in trained}) == 27 + 3


def test_only_seed_zero_inside_the_space_counts(experiment):
    for name, seed in (("yolo11n+lscd", 1), ("yolo11n+cfc", 0), ("yolo11n+lsdecd", 0)):
        experiment.workspace.ledger.save(a_run(experiment.protocol, name, 50, seed=seed))
    plan = a_search(experiment, "head", 3, with_papers=False).plan()
    assert (plan.reused, plan.to_train) == ([Candidate.parse("yolo11n+lsdecd")], 2)


@pytest.mark.parametrize("status", [Status.FAILED, Status.STOPPED, Status.RUNNING])
def test_unfinished_candidates_are_taken_up_again(experiment, status):
    search = a_search(experiment, "den", 3, with_papers=False)
    assert pretend(search, status) == pretend(search) != []


def test_a_run_stopped_early_counts_until_it_is_asked_for_whole(experiment):
    search = a_search(experiment, "den", 3, with_papers=False)
    stopped = pretend(search, Status.STOPPED, forecast={Metric.MAP50: 40})
    assert pretend(search) == []
    assert pretend(replace(search, stops_early=False)) == stopped


def test_only_the_final_models_and_their_baselines_train_over_a_limit(experiment):
    trained = pretend(a_search(experiment, "head", 99, Limits(params=2_200_000)))
    assert trained[:4] == papers_configurations(FULL)
    assert sorted(map(str, trained[4:])) == ["yolo12n-turbo+lscd", "yolo12n-turbo+lsdecd"]


@pytest.mark.parametrize(("fps", "networks"), [(100, 6), (102, 2), (111, 2), (112, 0)])
def test_a_prediction_is_rejected_only_if_a_tenth_short(experiment, fps, networks):
    """The bases are predicted at 100 FPS, and with a shared head at 91."""
    search = a_search(experiment, "head", 99, Limits(fps=fps), with_papers=False)
    assert (search.plan().to_propose, search.plan().exhausts_space) == (networks, True)


def a_curve(final, start=0.2):
    return list(np.linspace(start, 1, 8) * final)


@pytest.fixture
def pruner():
    """Names with CFC are smaller than the finished runs, and names with SFC faster."""
    pruner = Pruner(lambda a: CostEstimate(2 - a.has("cfc"), 0, 2 - a.has("sfc")), epochs=8)
    for den, (final, luck) in enumerate([(48, 0), (50, 1), (52, -1), (54, 1), (56, 0), (58, 0)]):
        pruner.finish(Candidate.parse(f"yolo11n+sr:0.{den + 1}@p2"), a_curve(final), final + luck)
    return pruner


@pytest.mark.parametrize(
    ("name", "final", "epoch", "stopped"),
    [
        ("yolo11n", 40, 4, True),
        ("yolo11n", 53, 4, False),  # behind, but not clearly
        ("yolo11n", 40, 1, False),  # too early
        ("yolo11n", 40, 7, False),  # too late to save anything
        ("yolo11n+cfc", 40, 4, False),
        ("yolo11n+sfc", 40, 4, False),
    ],
)
def test_only_a_run_that_cannot_reach_the_front_is_stopped(pruner, name, final, epoch, stopped):
    forecast = pruner.forecast_if_behind(Candidate.parse(name), a_curve(final)[:epoch])
    assert forecast == (pytest.approx(final, abs=1) if stopped else None)


def test_on_real_curves_it_seldom_stops_a_run_of_the_front():
    runs, losses, stops = pd.read_csv(Path(__file__).parents[2] / "docs/neu-det.csv"), [], 0
    for _, own in runs.groupby(["recipe", "seed"]):
        trained = shortcuts.replays(own, orders=20)
        stopped = trained < shortcuts.curves_of(own).shape[1]
        losses += list(stopped[:, shortcuts.front_of(own)].any(axis=1))
        stops += stopped.sum()
    assert stops > 0
    assert np.mean(losses) < 0.05


def test_an_epoch_that_does_not_rank_stops_nothing():
    pruner = Pruner(lambda _: CostEstimate(1, 1, 1), epochs=8)
    for den, final in enumerate(range(50, 60), 11):
        curve = [0, 0, final % 2, final % 2, *a_curve(final)[4:]]
        pruner.finish(Candidate.parse(f"yolo11n+sr:{den}@p2"), curve, final)
    hopeless = Candidate(base="yolo11n")
    stopped = [
        pruner.forecast_if_behind(hopeless, [0] * epochs) is not None for epochs in (2, 4, 5)
    ]
    assert stopped == [False, False, True]


def test_the_referee_reads_the_ledger_and_spares_the_papers(experiment):
    def epochs(final, count=8):
        scores = (
            a_run(experiment.protocol, "yolo11n", each).val for each in a_curve(final)[:count]
        )
        return [Epoch(number=n, loss=1, val=val, seconds=1) for n, val in enumerate(scores, 1)]

    search = a_search(experiment, "den", 20)
    *finished, candidate = search.sample(7)
    for final, candidate in enumerate(finished, 50):
        run = a_run(experiment.protocol, str(candidate), final)
        experiment.workspace.ledger.save(run, epochs(final))

    def verdict(search, name):
        return search.prune(a_run(experiment.protocol, str(name), 0), epochs(30, 4))

    assert verdict(search, candidate) == {Metric.MAP50: pytest.approx(30)}
    assert verdict(search, "yolo12n-turbo+sr:0.9@p2") == {}
    assert verdict(replace(search, stops_early=False), candidate) == {}
