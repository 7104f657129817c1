import os
import shutil
from pathlib import Path

import pytest
import torch
from folders import SUBSETS, write_yolo
from helpers import fmsd, fmsd_json, on
from ultralytics import YOLO

from fmsd.nas.data.synthetic import generate
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import recording
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.trainer import Trainer
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate

WORKSPACE = Workspace(Path("fmsd-runs"))


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """A checkpoint of Ultralytics' own trainer."""
    folder = tmp_path_factory.mktemp("stock")
    data = write_yolo(generate(20), folder / "data", SUBSETS) / "data.yaml"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ultralytics.data.utils.check_font", lambda *_: None)  # which downloads
        options = {"epochs": 1, "imgsz": 64, "device": "cpu", "plots": False, "amp": False}
        environment, threads = dict(os.environ), torch.get_num_threads()
        YOLO("yolo11n.yaml").train(data=data, project=folder, deterministic=False, **options)
    os.environ.clear()
    os.environ.update(environment)
    torch.set_num_threads(threads)
    return Path(shutil.copy(folder / "train/weights/last.pt", folder / "it's yolov5n.pt"))


def test_every_tensor_that_fits_is_loaded(stock, tiny):
    theirs = torch.load(stock, weights_only=False)["model"].float().state_dict()
    experiment = prepare_experiment(
        WORKSPACE, data=str(tiny), recipe="smoke", weights=[str(stock)], device="cpu"
    )
    shares = {}
    with recording(experiment, Callback()) as recorder:
        for name in ("yolo11n", "yolo11n+sr@p2+star@after-p3+cfc", "scd-yolo", "yolo12n"):
            job = recorder.start(recorder.prepare(Candidate.parse(name), 0))
            ours = Trainer(
                job, recorder.cache(job.settings.frame), torch.device("cpu")
            ).average.model.state_dict()
            fitting = [
                key for key in theirs if key in ours and ours[key].shape == theirs[key].shape
            ]
            assert all(torch.equal(ours[key], theirs[key]) for key in fitting)
            shares[name] = recorder.runs[job.run_id].pretrained
    whole, added, replaced, other_base = shares.values()
    assert 1 == whole > added > replaced > other_base > 0


def test_weights_make_a_protocol_of_their_own_and_their_share_is_reported(stock, tiny):
    command = ["train", "scd-yolo", *on(tiny), "--set", "epochs=1"]
    scratch, started = fmsd_json(*command), fmsd(*command, "--weights", stock)
    (row,) = fmsd_json("pareto")["rows"]
    assert f"{row['pretrained']:.0%} of yolo11n+star-caa@all+lsdecd is loaded" in started.stderr
    assert "loaded" in fmsd("pareto").stdout
    assert fmsd_json("runs")["protocol"] != scratch["protocol"]

    (first,) = scratch["rows"]
    assert fmsd_json(*command, "--weights", first["id"])["rows"][0]["pretrained"] == 1
    other_split = ["--group-by", r"^\d", "--weights", first["id"]]
    assert "held out here" in fmsd(*command, *other_split, status=2).stderr


def test_coco_is_downloaded_once_for_each_base(stock, tiny, monkeypatch):
    asked = []

    def download(url, file, **_):
        asked.append(url.rpartition("/")[2])
        if len(asked) == 1:
            raise ConnectionError
        shutil.copy(stock, file)

    monkeypatch.setattr("ultralytics.utils.downloads.safe_download", download)
    command = ["train", "fmsd-yolo12", *on(tiny), "--set", "epochs=1", "--weights", "coco"]
    assert "downloaded from github.com" in " ".join(fmsd(*command, "--dry-run").stderr.split())
    assert "Cannot download yolo12n.pt" in fmsd(*command, status=2).stderr
    for seed in (0, 1):
        fmsd(*command, "--seed", seed)
    assert asked == ["yolo12n.pt"] * 2


def test_a_paper_recipe_without_its_weights_says_so(tiny):
    small = ["--set", "imgsz=64", "--set", "batch=2", "--dry-run"]
    plan = fmsd("train", "yolo11n", *on(tiny), "--recipe", "fmsd-paper", *small).stderr
    assert "from scratch, not from COCO weights" in " ".join(plan.split())


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").absolute(),)


def test_a_checkpoint_runs_no_code(tiny):
    torch.save({"model": Trap()}, "trap.pt")
    Path("text.pt").write_text("no checkpoint")
    for name, cause in (
        ("trap.pt", "not safe"),
        ("text.pt", "damaged"),
        ("gone.pt", "There is no"),
    ):
        assert cause in fmsd("train", "yolo11n", *on(tiny), "--weights", name, status=2).stderr
    assert not Path("sprung").exists()


def test_coco_weights_that_fit_nothing_are_refused(tiny):
    WORKSPACE.download("yolo11n.pt").parent.mkdir(parents=True)
    torch.save({"other.weight": torch.ones(3)}, WORKSPACE.download("yolo11n.pt"))
    refusal = fmsd("train", "yolo11n", *on(tiny), "--weights", "coco", status=2)
    assert "Too little in COCO weights fits" in refusal.stderr
