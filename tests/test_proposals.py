"""What a search asks for, with made-up results in the place of training."""

from pathlib import Path
from statistics import fmean

import pytest
from helpers import a_protocol, a_run
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.trial import TrialState

from fmsd.nas.experiment import Experiment
from fmsd.nas.tuning.proposer import Proposer
from fmsd.nas.tuning.search import Search
from fmsd.results.published import papers_configurations
from fmsd.results.records import Status
from fmsd.results.workspace import Workspace
from fmsd.search_spaces.architecture import Architecture
from fmsd.search_spaces.recipe import Metric
from fmsd.search_spaces.space import Space

PROTOCOL = a_protocol()


@settings(max_examples=10)
@given(st.sampled_from(["den", "csfcn", "head"]), st.randoms(use_true_random=True))
def test_each_architecture_is_proposed_once_until_none_is_left(name, random):
    space, runs = Space.load(name), {}
    proposer = Proposer(space, Metric.MAP50)
    while architecture := proposer.propose(runs):
        assert architecture in space
        assert architecture not in runs
        status = random.choice([Status.DONE, Status.DONE, Status.RUNNING, Status.FAILED])
        runs[architecture] = a_run(PROTOCOL, str(architecture), random.random(), status=status)
    assert len(runs) == space.size


def test_proposals_improve_on_results():
    def stars(architecture):
        return sum(block.name == "star" for _, block in architecture.blocks)

    proposer, runs = Proposer(Space.load("full"), Metric.MAP50), {}
    for _ in range(60):
        architecture = proposer.propose(runs)
        runs[architecture] = a_run(PROTOCOL, str(architecture), 10 * stars(architecture))
    counts = list(map(stars, runs))
    assert fmean(counts[-20:]) > fmean(counts[:10]) + 1


def test_optuna_starts_from_the_ledger_with_all_three_objectives():
    run = a_run(PROTOCOL, "yolo11n+lscd", 70, params=2_000_000)
    proposer = Proposer(Space.load("head"), Metric.MAP75)
    proposer.propose({run.architecture: run})
    known = proposer.study.get_trials(states=[TrialState.COMPLETE])[0]
    assert (known.params["head"], known.values) == ("lscd", [30, 2_000_000, 5])


@pytest.fixture
def experiment(tiny):
    return Experiment.prepare(Workspace(Path()), data=str(tiny))


def pretend(search, status=Status.DONE):
    trained, experiment = [], search.experiment
    for architecture, seed in search.wanted(search.plan()):
        run = a_run(experiment.protocol, str(architecture), len(trained), seed=seed, status=status)
        experiment.workspace.ledger.save(run)
        trained.append(architecture)
    return trained


def test_papers_go_first_and_a_larger_number_extends(experiment):
    def den(trials):
        return pretend(Search(experiment=experiment, space=Space.load("den"), trials=trials))

    first = den(2)
    assert first[:13] == papers_configurations(Space.load("den"))
    later = [den(2), den(1), den(5), den(99)]
    assert [len(trained) for trained in (first, *later)] == [15, 0, 0, 3, 12]
    assert len({each for trained in (first, *later) for each in trained}) == 27 + 3


def test_only_seed_zero_inside_the_space_counts(experiment):
    for name, seed in (("yolo11n+lscd", 1), ("yolo11n+cfc", 0), ("yolo11n+lsdecd", 0)):
        experiment.workspace.ledger.save(a_run(experiment.protocol, name, 50, seed=seed))
    plan = Search(
        experiment=experiment, space=Space.load("head"), trials=3, with_papers=False
    ).plan()
    assert (plan.reused, plan.to_train) == ([Architecture.parse("yolo11n+lsdecd")], 2)


@pytest.mark.parametrize("status", [Status.FAILED, Status.STOPPED, Status.RUNNING])
def test_unfinished_candidates_are_taken_up_again(experiment, status):
    search = Search(experiment=experiment, space=Space.load("full"), trials=3, with_papers=False)
    assert pretend(search, status) == pretend(search) != []
