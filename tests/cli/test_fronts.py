import csv
import io
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from helpers import a_protocol, a_run, a_timing, fmsd, fmsd_json
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from fmsd.cli.render.console import stdout
from fmsd.cli.render.words import Name
from fmsd.cli.views.front import FrontView
from fmsd.results.analysis.front import Axis, Entry, Front, on_front
from fmsd.results.store.records import Split, Status
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.settings import Metric

PROTOCOL = a_protocol()
TURBO = "yolo12n-turbo"
LONG = "yolo11n+sr:0.9@p2,td4+star@p3,p5+star-caa@p4,bu4+sr:1.1@td3,bu5+cfc+sfc+lsdecd"


@pytest.fixture
def ledger():
    Path("fmsd-runs").mkdir()
    ledger = Workspace(Path("fmsd-runs")).ledger
    ledger.use(PROTOCOL, Split(subsets={}))
    for run in [
        a_run(PROTOCOL, "scd-yolo", 70, params=2_700_000),
        a_run(PROTOCOL, "yolo11n", 50, params=2_600_000),
        a_run(PROTOCOL, LONG, 40, params=3_000_000),
        a_run(PROTOCOL, TURBO, 60),
        a_run(PROTOCOL, f"{TURBO}+sr:0.9@p2", 64, graph=TURBO),
        a_run(PROTOCOL, f"{TURBO}+sr:0.9@p2+sr:1.1@p3", 58, graph=TURBO),
        a_run(PROTOCOL, "yolov8n", 0, status=Status.FAILED),
    ]:
        ledger.save(run)
    frame_rates = {"yolo11n+star-caa@all+lsdecd": 50, "yolo11n": 100, TURBO: 70, LONG: 40}
    ledger.save_timings(a_timing(graph, fps) for graph, fps in frame_rates.items())
    return ledger


def front(*arguments):
    return [row["paper"] for row in fmsd_json("pareto", *arguments)["rows"] if row["on_front"]]


def entries(accuracy, cost):
    return st.lists(
        st.builds(
            lambda accuracy, params, fps: Entry(
                candidate=None,
                paper="a name",
                seeds=1,
                accuracy=accuracy,
                accuracies={Metric.MAP50: accuracy},
                params=params,
                gflops=None,
                fps=fps,
            ),
            accuracy,
            cost,
            st.none() | cost,
        ),
        max_size=12,
    )


@given(entries(st.integers(0, 3), st.integers(1, 3)))
def test_the_front_is_what_nothing_dominates(entries):
    merits = [e.fps and (e.accuracy, -e.params, e.fps) for e in entries]

    def beats(a, b):
        return a and a != b and all(x >= y for x, y in zip(a, b, strict=True))

    expected = [bool(own) and not any(beats(other, own) for other in merits) for own in merits]
    assert on_front(entries, [Axis.PARAMS, Axis.FPS]) == expected


@given(entries(st.floats(0, 100, width=16), st.integers(1, 10**8)), st.sampled_from([40, 80, 120]))
def test_any_front_draws_within_the_terminal(entries, width):
    console = Console(width=width, file=io.StringIO())
    view = FrontView(Front(entries=entries, metric=Metric.MAP50), published=True)
    console.print(view, crop=False)
    assert max(map(len, console.file.getvalue().splitlines())) <= width


def test_the_front_follows_the_axes_and_the_metric(ledger):
    assert front() == ["SCD-YOLO", "den (0.9, 1.0, 1.0)", "YOLOv11n"]
    assert front("--against", "params") == ["SCD-YOLO", "den (0.9, 1.0, 1.0)"]
    assert front("--against", "fps", "--metric", "map75") == [None, "YOLOv11n"]


def test_a_row_is_the_validation_mean_of_its_finished_seeds(ledger):
    ledger.save(a_run(PROTOCOL, "scd-yolo", 80, seed=1, params=2_700_000))
    ledger.save(a_run(PROTOCOL, "scd-yolo", 0, seed=2, status=Status.STOPPED))
    rows = fmsd_json("pareto")["rows"]
    assert len(rows) == 6
    assert (rows[0]["seeds"], rows[0]["map50"], rows[0]["fps"]) == (2, 75, 50)
    assert not [field for field in rows[0] if field.startswith("test_")]


def test_members_of_the_front_within_seed_noise_are_ties(ledger):
    assert [row["ties"] for row in fmsd_json("pareto")["rows"]] == [None] * 6
    for seed, accuracy in ((1, 68), (2, 72)):
        ledger.save(a_run(PROTOCOL, "scd-yolo", accuracy, seed=seed, params=2_700_000))
    printed = fmsd_json("pareto")
    first, second, _ = (row for row in printed["rows"] if row["on_front"])
    ties = [row["ties"] for row in printed["rows"] if row["on_front"]]
    assert (printed["seed_sd"], ties) == (
        2,
        [[second["architecture"]], [first["architecture"]], []],
    )


def test_protocols_and_hardware_are_never_mixed(ledger):
    ledger.save_timings([a_timing("yolo11n", 900, "a GPU")])
    printed = fmsd_json("pareto")
    assert [row["fps"] for row in printed["rows"] if row["fps"]] == [pytest.approx(900)]
    assert (printed["bench"]["hardware"], printed["against"]) == ("a GPU", ["params"])

    longer = a_protocol(epochs=9)
    ledger.use(longer, Split(subsets={}))
    ledger.save(a_run(longer, "yolov5n", 99))
    assert front() == ["YOLOv5n"]
    assert PROTOCOL.key in fmsd("pareto").stderr
    assert fmsd_json("pareto", "--protocol", PROTOCOL.key) == printed
    assert longer.key in fmsd("runs", "--protocol", "other", status=2).stderr


@pytest.mark.parametrize("width", [80, 120])
def test_what_pareto_prints(ledger, monkeypatch, width):
    monkeypatch.setattr(stdout, "size", (width, 50))
    printed = fmsd("pareto").stdout
    words = " ".join(printed.split())
    assert max(map(len, printed.splitlines())) <= width
    assert "…" not in printed
    assert "1 ◆ yolo11n+star-caa@all+lsdecd SCD-YOLO 70.0 2.70M 6.8 50.0" in words
    assert "mAP50 against parameters" in words
    assert "mAP50 against FPS" in words
    assert "3 architectures fold to the graph of yolo12n-turbo and share one cost" in words
    assert "p2 61.0 (2) 60.0 (1) – p3 – 62.0 (2) 58.0 (1)" in words
    assert "1 failed" in words


def test_published_fronts_need_no_run():
    rows = fmsd_json("pareto", "--published", "--against", "params")["rows"]
    scd = [row["paper"] for row in rows if row["source"] == "SCD-YOLO Table 2" and row["on_front"]]
    assert scd == ["SCD-YOLO", "YOLOv11n", "YOLOv9t"]
    assert len(rows) == 33
    assert all(row["published"] and row["dataset"] for row in rows)
    assert "Table 3 gives no FPS" in fmsd("pareto", "--published", "--against", "fps").stdout
    assert not Path("fmsd-runs").exists()


@pytest.mark.parametrize("command", [["pareto"], ["runs"], ["pareto", "--published"], ["list"]])
def test_every_format_holds_every_row(ledger, command):
    def printed(output):
        return fmsd(*command, "--format", output).stdout

    rows = len(fmsd_json(*command)["rows"])
    assert len(list(csv.DictReader(printed("csv").splitlines()))) == rows
    assert sum(line.startswith("|") for line in printed("markdown").splitlines()) == rows + 2
    assert sum(line.endswith(r"\\") for line in printed("latex").splitlines()) == rows + 1


@pytest.mark.parametrize("command", ["pareto", "runs"])
def test_an_empty_workspace_says_what_to_do_and_stays_absent(command):
    assert "fmsd search" in fmsd(command).stdout
    assert fmsd_json(command)["rows"] == []
    assert not Path("fmsd-runs").exists()


@pytest.mark.parametrize("command", ["pareto", "runs", "list"])
def test_commands_that_only_read_import_nothing_heavy(ledger, command):
    absent = "torch=None, ray=None, optuna=None, ultralytics=None, pandas=None, statsmodels=None"
    code = f"import sys; sys.modules.update({absent}); import fmsd.cli.__main__"
    result = subprocess.run([sys.executable, "-c", code, command], capture_output=True, text=True)
    assert "star-caa" in result.stdout, result.stderr


@pytest.mark.parametrize("width", range(16, 80, 7))
def test_a_long_name_wraps_between_its_parts_or_stages(width):
    name = "yolo11n+sr:1.1@p2,p3,p4,p5,td4,bu4,bu5+sr:0.9@td3+lscd"
    Console(file=(screen := io.StringIO()), width=width).print(Name(name))
    lines = screen.getvalue().split()
    assert "".join(lines) == name
    assert all(above.endswith(",") or below.startswith("+") for above, below in pairwise(lines))
