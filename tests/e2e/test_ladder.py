"""Whole searches, with made-up runs and a made-up clock in the place of training."""

import time
import zlib
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from helpers import a_profile, a_run, a_timing, fmsd, fmsd_json, made_up_cost, pretend_run
from hypothesis import given
from hypothesis import strategies as st

from fmsd.nas.costs.counts import cost_of
from fmsd.nas.costs.latency import LatencyMeter
from fmsd.nas.execution.recorder import Recorder
from fmsd.nas.execution.time_estimate import Pace, TimeEstimate
from fmsd.nas.models import hub
from fmsd.results.analysis.selection import find_best
from fmsd.results.store.records import Cost, Epoch, Status, Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.auto import FROM_SCRATCH, PRETRAINED, AutoSpace
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.ladder import last_budgets
from fmsd.search_spaces.recipe import Recipe

WORKSPACE = Workspace(Path("fmsd-runs"))
EPOCH_SECONDS = 10


class World:
    """An epoch takes ten seconds, and twice that at a larger input."""

    def __init__(self):
        self.now, self.trained, self.skill, self.slowness = 0.0, [], 0.9, 1
        self.interrupt_after, self.parts = None, 100  # those in the validation split

    def train_all(self, wanted, recorder, devices, *, time_is_up):
        experiment, lanes = recorder.experiment, [self.now] * devices.slots
        while True:
            self.now = min(lanes)
            if (run := next(wanted, None)) is None:
                break
            if len(self.trained) == self.interrupt_after:
                raise KeyboardInterrupt
            settings = experiment.protocol.settings_for(run[0])
            is_large = settings.imgsz > experiment.protocol.settings.imgsz
            seconds = EPOCH_SECONDS * (1 + is_large) * (self.slowness if run[1] else 1)
            started = self.now
            while self.now < started + seconds * settings.epochs and not time_is_up():
                self.now += 5
            lanes[lanes.index(started)], trained = self.now, int((self.now - started) // seconds)
            if trained == settings.epochs:
                self._finish(experiment, *run, trained, seconds)
            elif trained:
                stopped = a_run(
                    experiment.protocol, str(run[0]), 0, seed=run[1], status=Status.STOPPED
                )
                WORKSPACE.ledger.save(replace(stopped, epochs=trained))
        self.now = max(lanes)

    def finish_early(self, experiment, run):
        candidate = run.candidate.plus(f"stop_after={run.epochs}")
        self._finish(experiment, candidate, run.seed, run.epochs, EPOCH_SECONDS)
        return candidate

    def _finish(self, experiment, candidate, seed, epochs, seconds):
        self.trained.append((str(candidate), seed, epochs))
        rng = np.random.default_rng(zlib.crc32(f"{candidate} {seed}".encode()))
        share = self.skill * (1 - 0.5 / epochs**0.5) * (0.7 if candidate.width < 1 else 1)
        params = int(1e6 * candidate.width**2)
        pretend_run(
            experiment,
            candidate,
            seed,
            dict.fromkeys((Subset.VAL, Subset.TEST), share),
            rng,
            graph=str(candidate.graph),
            params=params,
        )
        run = replace(experiment.run(candidate, seed), epochs=epochs, seconds=epochs * seconds)
        curve = [Epoch(number=n + 1, loss=1, val=run.val, seconds=seconds) for n in range(epochs)]
        WORKSPACE.ledger.save(run, curve)


@pytest.fixture
def world(monkeypatch):
    def offline(_):
        raise InputError("no network")

    def timed(meter, workloads):
        return [replace(a_timing("", 100), workload=each, setup=meter.setup) for each in workloads]

    def counted(candidate, _classes):
        return Cost(graph=str(candidate.graph), params=made_up_cost(candidate).params, gflops=1)

    def estimate(experiment, *_, **__):
        settings = experiment.protocol.settings
        work = settings.window.pixels * settings.batch * settings.steps_per_epoch
        return TimeEstimate(experiment=experiment, paces=[Pace(work, EPOCH_SECONDS)])

    world = World()
    monkeypatch.setattr("fmsd.nas.execution.ray_tune.trials.train_all", world.train_all)
    monkeypatch.setattr(
        Recorder, "finish_early", lambda r, run: world.finish_early(r.experiment, run)
    )
    monkeypatch.setattr(time, "monotonic", lambda: world.now)
    monkeypatch.setattr(LatencyMeter, "time_graphs", timed)
    monkeypatch.setattr(TimeEstimate, "of", estimate)
    monkeypatch.setattr(hub, "cached", lambda _: None)
    monkeypatch.setattr(hub, "download", offline)
    for module in ("costs.cost_model", "execution.time_estimate", "search.auto_setup"):
        monkeypatch.setattr(f"fmsd.nas.{module}.cost_of", counted)
    monkeypatch.setattr("fmsd.nas.search.auto_defaults.defective_parts", lambda *_: world.parts)
    return world


@pytest.fixture
def search(tiny):
    return ["search", "--data", tiny, "--device", "cpu", "--set", "steps_per_epoch=75"]


@pytest.mark.parametrize(("minutes", "seeds"), [(8, 1), (30, 1), (300, 3)])
def test_auto_fills_its_time_and_gives_most_of_it_to_the_finalists(world, search, minutes, seeds):
    found = fmsd_json(*search, "--time", f"{minutes}m")
    assert 0.85 * 60 * minutes < world.now <= 60 * minutes
    epochs = {False: 0, True: 0}
    for _, seed, length in world.trained:
        epochs[seed > 0] += length
    assert epochs[True] > epochs[False]
    assert found["pick"]["seeds"] == seeds
    assert {row["epochs"] for row in found["rows"]} == {world.trained[0][2]}
    papers = {row["paper"] for row in found["rows"]} & {"SCD-YOLO", "FMSD-YOLO12"}
    assert len(papers) == (2 if minutes > 8 else 0)
    assert f"'fmsd export best' writes run {found['pick']['id']}" in found["notes"][-1]


@pytest.mark.parametrize("runs", [2, 9, None])
def test_repeating_auto_trains_nothing_twice_and_then_nothing(world, search, runs):
    world.interrupt_after = runs
    fmsd(*search, "--time", "20m", status=130 if runs else 0)
    world.interrupt_after = None
    picked, trained = fmsd_json(*search, "--time", "20m")["pick"], list(world.trained)
    assert len(set(trained)) == len(trained)
    assert (fmsd_json(*search, "--time", "20m")["pick"], world.trained) == (picked, trained)


@pytest.mark.parametrize("minutes", [30, 300])
def test_a_small_validation_split_leaves_the_screening_to_folds(world, search, minutes):
    world.parts = 10
    done = fmsd(*search, "--time", f"{minutes}m")
    assert "too small to choose on" in " ".join(done.stderr.split())
    assert 0.85 * 60 * minutes < world.now <= 60 * minutes
    last, *lower = WORKSPACE.ledger.protocols()
    assert (last.settings.folds, {each.settings.folds for each in lower}) == (0, {3})
    assert {run.seed for run in WORKSPACE.ledger.runs(lower[0].key)} == {0, 1, 2}
    assert find_best(WORKSPACE).protocol == last
    finalists = WORKSPACE.ledger.runs(last.key)
    assert len({run.candidate for run in finalists}) == 1 < len(finalists)
    trained = list(world.trained)
    fmsd(*search, "--time", f"{minutes}m")
    assert world.trained == trained


def test_under_a_limit_a_lighter_form_of_the_usual_candidate_starts(world, search, monkeypatch):
    monkeypatch.setattr("fmsd.nas.search.auto_setup.cost_of", cost_of)
    rows = fmsd_json(*search, "--time", "20m", "--max-params", "0.2M", "--dry-run")["rows"]
    assert rows[0]["architecture"] == "mobilenetv4s+width:0.5+levels:p3"


def test_more_time_reuses_the_short_runs(world, search):
    fmsd(*search, "--time", "20m")
    fmsd(*search, "--time", "40m")
    assert len(set(world.trained)) == len(world.trained)


def test_the_starters_train_although_an_earlier_search_has_filled_the_first_rung(world, search):
    fmsd(*search, "--time", "10m", "--no-papers", "--trials", 8)
    assert "SCD-YOLO" in {row["paper"] for row in fmsd_json(*search, "--time", "10m")["rows"]}


def test_with_no_time_for_a_last_rung_the_next_command_trains_a_long_one(world, search):
    command = [*search, "--time", "5m", "--no-papers", "--trials", 11]
    assert fmsd_json(*command)["pick"] is None
    assert fmsd_json(*command)["pick"]["epochs"] > 8


def test_with_no_confirmation_the_time_still_goes_to_long_runs(world, search):
    found, trained = fmsd_json(*search, "--time", "20m", "--confirm", 0), list(world.trained)
    assert (found["pick"], found["rows"][0]["epochs"] > 30) == (None, True)
    fmsd(*search, "--time", "20m", "--confirm", 0)
    assert world.trained == trained


def test_a_lower_rung_has_a_best_run_of_its_own(world, search):
    first = fmsd_json(*search, "--time", "20m")
    assert find_best(WORKSPACE, first["protocol"]).run.epochs == 4
    assert find_best(WORKSPACE).run.id == first["pick"]["id"]


def test_late_finalists_compete_as_they_are_and_the_next_command_finishes_them(world, search):
    world.slowness = 2
    first = fmsd_json(*search, "--time", "30m")
    assert world.now <= 1800
    assert any("Time ran out" in note for note in first["notes"])
    assert f"stop_after={first['pick']['epochs']}" in first["pick"]["architecture"]
    assert find_best(WORKSPACE).run.id == first["pick"]["id"]
    world.slowness = 1
    second = fmsd_json(*search, "--time", "30m")
    assert find_best(WORKSPACE).run.id == second["pick"]["id"]
    assert not any("stop_after" in each["architecture"] for each in second["contestants"])
    assert second["pick"]["epochs"] > 1.5 * first["pick"]["epochs"] > 30


def test_the_plan_and_the_ending_say_what_a_user_needs(world, search):
    world.skill = 0.5
    done = fmsd(*search)
    plan, ending = (" ".join(each.split()) for each in (done.stderr, done.stdout))
    for words in ("to learn from", "1 h 00 min, since no --time", "could not be downloaded"):
        assert words in plan
    for words in ("for the images alone", "Smaller or faster", "poor detector", "more images of"):
        assert words in ending


def test_a_named_space_promotes_a_third_of_its_short_runs(world, search):
    command = [*search, "--space", "full", "--trials", 21, "--confirm", 1]
    assert "21 of 4 epochs, from which 7 go on" in fmsd(*command, "--dry-run").stderr
    found, trained = fmsd_json(*command), list(world.trained)
    short, whole = ({n for n, seed, e in trained if not seed and e == each} for each in (4, 12))
    assert (len(short), len(whole), len(whole - short)) == (21, 7 + 4, 4)
    assert (fmsd_json(*command), world.trained) == (found, trained)
    fmsd(*command, "--no-early-stop")
    assert sum(not seed and epochs == 12 for _, seed, epochs in world.trained) == 21 + 4


@given(st.integers(1, 300), st.integers(1, 50), st.integers(1, 3000))
def test_last_budgets_leave_no_wide_gap_and_do_not_depend_on_the_time(recipe, least, most):
    budgets = last_budgets(recipe, least, most)
    assert budgets[-1] == least
    assert all(a <= 1.1 * b + 1.1 for a, b in pairwise(budgets))
    assert set(budgets) <= set(last_budgets(recipe, least, 2 * most))


@given(
    st.floats(0.002, 0.2),
    st.integers(64, 5000),
    st.floats(0.1, 10),
    st.sampled_from([PRETRAINED + FROM_SCRATCH, FROM_SCRATCH]),
)
def test_any_data_gets_a_space_that_holds_its_starters(defect, long_side, aspect, bases):
    sizes = {"small_defect": defect, "median_defect": 2 * defect, "usual_defect": 3 * defect}
    data = a_profile(long_side=long_side, aspect=aspect, large_defect=4 * defect, **sizes)
    settings = Recipe.load("quick").resolve(data)
    space, starters, lighter = AutoSpace.fit(data, settings, bases)
    space = space.without(
        {("imgsz", str(settings.imgsz)), ("crop", str(settings.crop)), ("lr0", str(settings.lr0))}
    )
    assert all(each in space for each in (*starters, *lighter))
    assert lighter[0] == starters[0]
    assert max(each.settings.get("imgsz", 0) for each in starters) <= max(long_side + 16, 64)
