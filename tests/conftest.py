import gc
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from fmsd.nas.blocks.plugins import load_plugins
from fmsd.nas.costs.latency import MIN_ROUNDS
from fmsd.nas.data.cache import open_cache
from fmsd.nas.data.splits.choose import choose_split
from fmsd.nas.data.synthetic import generate
from fmsd.nas.gpus import health
from fmsd.search_spaces.shape import Shape

pytest.register_assert_rewrite("helpers", "folders")

from folders import (  # noqa: E402
    ODD_CLASSES,
    ODD_NAME,
    SUBSETS,
    times,
    write_coco,
    write_spots,
    write_voc,
    write_yolo,
)
from helpers import SPOTS_RECIPE, fmsd, on  # noqa: E402

BRIEF_RECIPE = ("--set", "epochs=12")
REAL_DATA = os.getenv("FMSD_TEST_DATA") and Path(os.environ["FMSD_TEST_DATA"]).resolve()

# Two tests run at once, and a search has two workers however large the machine.
torch.set_num_threads(1)
os.environ["LOKY_MAX_CPU_COUNT"] = "2"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _small_heap():
    """Each run and each Holm correction collects garbage, which would sweep all of torch."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """The default workspace is then the test's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FMSD_WORKSPACE", raising=False)
    load_plugins([])


@pytest.fixture(autouse=True)
def _brief_timings(monkeypatch):
    """No test judges a timing, and beside another test they would never come to agree."""
    monkeypatch.setattr("fmsd.nas.costs.latency.MAX_ROUNDS", MIN_ROUNDS)
    monkeypatch.setattr("fmsd.nas.costs.latency.CALLS_PER_TURN", 1)
    monkeypatch.setattr("fmsd.nas.execution.probe.TIMED_STEPS", 1)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A VOC folder of 20 images, which is one batch of training."""
    return write_voc(generate(20), tmp_path_factory.mktemp("data") / "tiny")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Of those same images."""
    dataset, path = generate(20), tmp_path_factory.mktemp("pack") / "pack.npy"
    return open_cache(dataset, choose_split(dataset), Shape(64, 64), path)


@pytest.fixture
def fake_gpus(monkeypatch):
    """Makes the machine seem to have these, as far as choosing devices goes."""

    def install(*gpus):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
        monkeypatch.setattr(health, "examine", gpus.__getitem__)
        monkeypatch.setattr(health, "examine_apart", lambda numbers: [gpus[n] for n in numbers])

    return install


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("FMSD_TEST_DATA does not name a folder with neu-det/ and magnetic-tile/ in it")
    return REAL_DATA


@pytest.fixture(scope="session")
def neu_det(real_data):
    return real_data / "neu-det"


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fills a folder once for all of pytest's workers, and copies its workspace for a test."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if os.getenv("PYTEST_XDIST_WORKER") else own

    def prepared(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                fill(shared / name)
        shutil.copytree(shared / name / "runs", "fmsd-runs")
        return shared / name

    return prepared


@pytest.fixture
def trained(once):
    """The default workspace holds one brief run on this copy of the synthetic data."""

    def train(folder):
        data = write_voc(replace(generate(), classes=ODD_CLASSES), folder / ODD_NAME)
        fmsd("train", "yolo11n", *on(data), *BRIEF_RECIPE, "--workspace", folder / "runs")

    return once("trained", train) / ODD_NAME


@pytest.fixture
def spots(once):
    """The default workspace holds one good run on these 12-bit images, whose source is gone."""

    def train(folder):
        data = write_spots(folder / "gone", pixels=times(16))
        fmsd("train", "yolo11n", *on(data), *SPOTS_RECIPE, "--workspace", folder / "runs")
        shutil.rmtree(data)

    once("spots", train)
    return write_spots("spots", pixels=times(16))


@pytest.fixture
def voc(tmp_path):
    return write_voc(generate(20), tmp_path / "voc")


@pytest.fixture
def yolo(tmp_path):
    return write_yolo(generate(20), tmp_path / "yolo", SUBSETS)


@pytest.fixture
def coco(tmp_path):
    return write_coco(generate(20), tmp_path / "coco", SUBSETS)


@pytest.fixture
def one_worker(monkeypatch):
    """Each of Ray's workers takes seconds to import torch."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
