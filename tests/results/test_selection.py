"""What `best` means, and what happens when nothing was learnt."""

from dataclasses import replace
from pathlib import Path

import pytest
from helpers import a_protocol, a_run, fmsd, fmsd_json, on

from fmsd.results.analysis.cleanup import spare_files
from fmsd.results.analysis.confirmation import choose_confirmation, pick
from fmsd.results.analysis.leaderboard import leaderboard
from fmsd.results.analysis.pareto import read_pareto
from fmsd.results.analysis.selection import find_best
from fmsd.results.analysis.trained import Trained
from fmsd.results.costs.bench_file import BenchFile
from fmsd.results.costs.goal import Goal
from fmsd.results.costs.limits import Limits
from fmsd.results.store.files import write
from fmsd.results.store.records import Confirmation, Split
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.settings import Metric
from fmsd.search_spaces.space import Space

WORKSPACE = Workspace(Path("fmsd-runs"))
BASE, FINALIST, LUCKY = map(Candidate.parse, ("yolo11n", "yolo11n+lscd", "yolo11n+cfc"))
CONFIRMATION = Confirmation(
    finalists=(FINALIST,),
    baseline=BASE,
    paper_model=None,
    seeds=2,
    metric=Metric.MAP50,
    limits=Limits(),
    screened=(LUCKY, FINALIST, BASE),
)


def finish(protocol, name, *accuracies, params=2_500_000):
    WORKSPACE.root.mkdir(exist_ok=True)
    WORKSPACE.ledger.use(protocol, Split(subsets={}))
    runs = [a_run(protocol, str(name), y, seed=s, params=params) for s, y in enumerate(accuracies)]
    for run in runs:
        WORKSPACE.ledger.save(run)
    return runs


def best():
    return find_best(WORKSPACE).run


def test_a_baseline_within_the_limits_can_be_the_pick():
    runs = finish(a_protocol(), FINALIST, 30, 10, 10) + finish(a_protocol(), BASE, 5, 24, 25)
    limited = replace(CONFIRMATION, limits=Limits(params=10**6))
    eligible = replace(limited, rivals_within_limits=(BASE,))
    picks = [pick(each, runs).candidate for each in (CONFIRMATION, eligible, limited)]
    assert picks == [BASE, BASE, FINALIST]


def test_best_looks_across_the_protocols_of_the_current_data():
    finish(a_protocol(data="older"), BASE, 100)
    (good,) = finish(a_protocol(epochs=40), BASE, 99)
    (trial,) = finish(a_protocol(epochs=1), BASE, 0)
    assert best() == good
    assert find_best(WORKSPACE, trial.protocol).run == trial


def test_best_is_the_pick_until_a_later_run_is_better():
    protocol = a_protocol()
    finish(protocol, LUCKY, 70)
    finish(protocol, BASE, 40, 41, 42)
    picked = finish(protocol, FINALIST, 80, 61, 59)
    WORKSPACE.ledger.save_confirmation(protocol.key, CONFIRMATION)
    assert best() == picked[1]
    (later,) = finish(protocol, "scd-yolo", 65)
    assert best() == later


def test_a_screening_run_does_not_count_under_another_protocol_either():
    searched, other = a_protocol(), a_protocol(epochs=40)
    (lucky, *fresh) = finish(searched, FINALIST, 80, 61, 59)
    finish(searched, BASE, 40, 41, 42)
    WORKSPACE.ledger.save_confirmation(searched.key, CONFIRMATION)
    WORKSPACE.ledger.use(other, Split(subsets={}))
    WORKSPACE.ledger.save(replace(lucky, protocol=other.key))
    assert [run.id for run in WORKSPACE.ledger.current_runs(other)] == [lucky.id]
    assert best().id == fresh[0].id


def test_rivals_train_with_the_settings_that_the_space_fixes():
    protocol = a_protocol()
    for name in ("yolo11n+lscd+imgsz=64+epochs=50", "yolo11n", "scd-yolo"):
        finish(protocol, name, 50)
    space = Space.of({"base": "yolo11n", "imgsz": [64, 128], "fixed": ["epochs=50"]})
    board = leaderboard(WORKSPACE.ledger, protocol, Metric.MAP50)
    chosen = choose_confirmation(board, 2, with_papers=True, fixed_settings=space.fixed_settings)
    assert chosen.rivals == [BASE.plus("epochs=50"), Candidate.parse("scd-yolo+epochs=50")]


def test_a_target_needs_only_the_sizes_that_the_runs_take():
    finish(protocol := a_protocol(imgsz=96), "yolo11n+imgsz=64", 50)
    sizes = {64: {"yolo11n": 10}}
    target = BenchFile(hardware="a PC", runtime="torch", batch=1, classes=1, milliseconds=sizes)
    board, _ = read_pareto(WORKSPACE.ledger, protocol, Metric.MAP50, target)
    assert [entry.fps for entry in board.entries] == [pytest.approx(100)]


def test_best_keeps_to_the_last_limits():
    protocol = a_protocol()
    finish(protocol, BASE, 40, 41, 42, params=2_580_000)
    finish(protocol, FINALIST, 80, 61, 59, params=2_580_000)
    (small,) = finish(protocol, LUCKY, 30, params=2_200_000)
    WORKSPACE.ledger.save_confirmation(protocol.key, CONFIRMATION)
    WORKSPACE.ledger.save_goal(protocol, Goal(limits=Limits(params=2_300_000)))
    assert best() == small
    assert "at most 2,300,000 parameters" in find_best(WORKSPACE).reason_chosen
    WORKSPACE.ledger.save_goal(protocol, Goal(limits=Limits(params=2_000_000)))
    with pytest.raises(InputError, match="at most 2,000,000 parameters"):
        best()


def test_clean_keeps_what_was_exported(spots):
    run, protocol = best(), WORKSPACE.protocol()
    fmsd("export", "best", "--data", spots, "--output", "elsewhere.onnx")
    for name in ("yolo12n", "yolov8n"):  # One leads by each metric.
        better = a_run(protocol, name, 100 * (name == "yolo12n"), params=10**6, graph="yolo11n")
        WORKSPACE.ledger.save(replace(better, val=replace(better.val, map75=100)))
    write(WORKSPACE.weights(better.id), b"weights")
    assert WORKSPACE.weights(run.id) not in spare_files(WORKSPACE)["weights behind every front"]
    WORKSPACE.weights(run.id).with_name("exported").unlink()
    assert WORKSPACE.weights(run.id) in spare_files(WORKSPACE)["weights behind every front"]


def test_a_run_that_learnt_nothing_is_said_so_and_is_not_deployed(tiny):
    trained = fmsd("train", "yolo11n", *on(tiny), "--set", "epochs=1", "--format", "json")
    assert "learnt nothing" in trained.stderr
    assert "more epochs" in fmsd_json("runs")["warnings"][0] in trained.stdout
    for command in (["export", "best"], ["predict", "best", tiny]):
        assert "learnt nothing" in fmsd(*command, status=2).stderr


def test_a_run_that_finds_nothing_at_its_own_threshold_is_not_deployed(spots, monkeypatch):
    monkeypatch.setattr(Trained, "box_threshold", 1.0)
    assert "finds no defect" in fmsd("export", "best", "--data", spots, status=2).stderr
