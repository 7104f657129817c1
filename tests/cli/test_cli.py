from dataclasses import replace
from pathlib import Path

import pytest
from folders import write_voc
from helpers import a_protocol, a_run, fmsd, fmsd_json
from rich.console import Console

from fmsd.cli.views.progress import Progress
from fmsd.nas.data.synthetic import generate
from fmsd.nas.devices import Devices
from fmsd.nas.execution.callback import Phase, RunState
from fmsd.nas.gpus.health import Gpu
from fmsd.nas.preparation import prepare_experiment
from fmsd.results.store.records import Status
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.settings import Metric


@pytest.mark.parametrize(
    ("command", "choices"),
    [
        ("search --space dens", "csfcn, den, full, head, placement"),
        ("search --space blocks.yaml", "plain, sr, star, star-caa"),
        ("search --space den --recipe fast", "fmsd-paper, quick, scd-paper, smoke, standard"),
        ("search --space den --set epoch=1", "lr0"),
        ("search --space den --data nowhere", "synthetic"),
        ("search --space den --data empty", "Pascal VOC"),
        ("search --space den --device 99", "auto, cpu"),
        ("search --space den --device tpu", "auto, cpu"),
        ("train yolo11n+stra@p2", "Did you mean 'star'"),
        ("train yolo11n+sr:much@p2", "a number or 'learn'"),
        ("show yolo11n+star:2@p2", "no value"),
        ("show yolo11n+star@p7", "td4"),
        ("bench --space auto --output pc.json", "Name another space"),
        ("export best --max-loss 1", "Add --int8"),
    ],
)
def test_bad_input_is_refused_with_the_choices_before_anything_starts(command, choices):
    Path("blocks.yaml").write_text("base: yolo11n\nstages: {p2: [plain, ghost]}")
    Path("empty").mkdir()
    result = fmsd(*command.split(), status=2)
    assert choices in result.stderr
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert not Path("fmsd-runs").exists()


@pytest.mark.parametrize("folder", ["/nowhere", None])
def test_a_folder_that_ray_cannot_use_is_refused(monkeypatch, tmp_path, tiny, folder):
    monkeypatch.setenv("RAY_TMPDIR", folder or str(tmp_path))
    assert "RAY_TMPDIR" in fmsd("search", "--space", "den", "--data", tiny, status=2).stderr


def test_list_names_what_is_built_in():
    rows = fmsd_json("list")["rows"]
    names = {kind: [r["name"] for r in rows if r["kind"] == kind] for kind in ("space", "recipe")}
    assert sum(row["kind"] == "grid" for row in rows) == 7
    assert names == {
        "space": ["auto", "csfcn", "den", "full", "head", "placement"],
        "recipe": ["fmsd-paper", "quick", "scd-paper", "smoke", "standard"],
    }
    assert "star-caa" in fmsd("list").stdout


def test_a_dry_run_plans_and_writes_nothing():
    planned = fmsd_json("search", "--space", "den", "--trials", "99", "--dry-run")
    assert (len(planned["rows"]), planned["to_propose"]) == (13, 17)
    assert planned["rows"][0]["paper"] == "FMSD-YOLO12"
    assert not any(row["cached"] for row in planned["rows"])
    assert not Path("fmsd-runs").exists()


def test_gpus_set_the_defaults(fake_gpus, tiny):
    fake_gpus(*map(Gpu, range(3)))

    def chosen(**arguments):
        experiment = prepare_experiment(Workspace(Path("none")), **arguments)
        return experiment.protocol.recipe_name, experiment.protocol.precision

    assert chosen(data=str(tiny)) == ("standard", "fp16-mixed")
    assert chosen(data=str(tiny), device="cpu") == ("quick", "fp32")
    assert chosen(changes=["amp=false"]) == ("smoke amp=false", "fp32")
    parsed = [Devices.parse(text).gpus for text in ("auto", "cuda", "2, 0", "cuda:1")]
    assert parsed == [(0, 1, 2), (0, 1, 2), (0, 2), (1,)]
    with pytest.raises(InputError, match="only 3"):
        Devices.parse("3")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("table", ["=1+1", "[red]a[/b] :smile:", r"50%_|<b>\x"]),
        ("csv", ["'=1+1"]),
        ("markdown", [r"\[red\]a\[/b\]", r"50%\_\|\<b\>\\x"]),
        ("latex", [r"50\%\_\textbar{}\textless{}b\textgreater{}\textbackslash{}x", "{[}red{]}"]),
    ],
)
def test_class_names_stay_text(tmp_path, output, expected):
    dataset = replace(generate(20), classes=("=1+1", "[red]a[/b] :smile:", r"50%_|<b>\x"))
    printed = fmsd("data", write_voc(dataset, tmp_path / "odd"), "--format", output).stdout
    assert all(text in printed for text in expected)


def test_the_live_table_shows_each_run_and_the_time_left():
    done = replace(a_run(a_protocol(), "yolo11n", 61), epochs=10, seconds=20)
    running = replace(
        a_run(a_protocol(), "scd-yolo", 0, status=Status.RUNNING), epochs=4, seconds=8
    )
    states = {run.id: RunState(run, 10, run.val) for run in (done, running)}
    progress = Progress(Metric.MAP50)
    progress.update(running, Phase(activity="Searching", total=4, at_once=2, runs=states))
    console = Console(width=80, record=True)
    console.print(progress)
    words = " ".join(console.export_text().split())
    assert "done yolo11n YOLOv11n 0 10/10 61.0" in words
    assert "running yolo11n+star-caa@all+lsdecd SCD-YOLO 0 4/10" in words
    assert "1 of 4 finished, about 32 s left" in words
