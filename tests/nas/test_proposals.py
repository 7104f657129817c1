"""What a search asks for, with made-up results in the place of training."""

from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from helpers import a_run, made_up_cost
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.trial import TrialState

from fmsd.nas.costs.cost_model import CostModel
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.search.constraints import Constraints
from fmsd.nas.search.sampler import Sampler
from fmsd.nas.search.screening import Screening
from fmsd.results.analysis.choices import choices_that_mattered
from fmsd.results.costs.limits import Limits
from fmsd.results.published.tables import papers_configurations
from fmsd.results.store.records import Status
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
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
    return prepare_experiment(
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


def test_only_the_final_models_and_their_baselines_train_over_a_limit(experiment):
    trained = pretend(a_search(experiment, "head", 99, Limits(params=2_200_000)))
    assert trained[:4] == papers_configurations(FULL)
    assert sorted(map(str, trained[4:])) == ["yolo12n-turbo+lscd", "yolo12n-turbo+lsdecd"]


@pytest.mark.parametrize(("fps", "networks"), [(100, 6), (102, 2), (111, 2), (112, 0)])
def test_a_prediction_is_rejected_only_if_a_tenth_short(experiment, fps, networks):
    """The bases are predicted at 100 FPS, and with a shared head at 91."""
    search = a_search(experiment, "head", 99, Limits(fps=fps), with_papers=False)
    assert (search.plan().to_propose, search.plan().exhausts_space) == (networks, True)
