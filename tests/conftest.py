import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from fmsd.nas.data.synthetic import generate  # first, as it quietens Ultralytics

pytest.register_assert_rewrite("helpers", "folders")

from folders import ODD_CLASSES, ODD_NAME, SIDES, write_coco, write_voc, write_yolo  # noqa: E402
from helpers import fmsd, on  # noqa: E402

REAL_DATA = os.getenv("FMSD_TEST_DATA") and Path(os.environ["FMSD_TEST_DATA"]).resolve()

# Two tests run at once, and a search has two workers however large the machine.
torch.set_num_threads(1)
os.environ["LOKY_MAX_CPU_COUNT"] = "2"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """The default workspace is then the test's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FMSD_WORKSPACE", raising=False)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A VOC folder of 20 images, which is one batch of training."""
    return write_voc(generate(20), tmp_path_factory.mktemp("data") / "tiny")


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("FMSD_TEST_DATA does not name a folder with neu-det/ and magnetic-tile/ in it")
    return REAL_DATA


@pytest.fixture(scope="session")
def neu_det(real_data):
    return real_data / "neu-det"


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    """Once for all of pytest's workers, as it takes half a minute."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if os.getenv("PYTEST_XDIST_WORKER") else own) / "trained"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            data = write_voc(replace(generate(), classes=ODD_CLASSES), folder / ODD_NAME)
            fmsd("train", "yolo11n", *on(data), "--workspace", folder / "runs")
    return folder


@pytest.fixture
def trained(_trained):
    """The default workspace holds one `quick` run on this copy of the synthetic data."""
    shutil.copytree(_trained / "runs", "fmsd-runs")
    return _trained / ODD_NAME


@pytest.fixture
def voc(tmp_path):
    return write_voc(generate(20), tmp_path / "voc")


@pytest.fixture
def yolo(tmp_path):
    return write_yolo(generate(20), tmp_path / "yolo", SIDES)


@pytest.fixture
def coco(tmp_path):
    return write_coco(generate(20), tmp_path / "coco", SIDES)


@pytest.fixture
def one_worker(monkeypatch):
    """Each of Ray's workers takes seconds to import torch."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
