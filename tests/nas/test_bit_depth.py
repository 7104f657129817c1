"""A model judges only images whose values are like those that it trained on."""

import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import pytest
from folders import times, write_spots
from helpers import fmsd, fmsd_json

from fmsd.nas.data.images import Photo, pixel_range
from fmsd.search_spaces.errors import InputError

DOCS = Path(__file__).parents[2] / "docs/deployment.md"


def verdicts(folder, status=0):
    return {row["verdict"] for row in fmsd_json("predict", "best", folder, status=status)["rows"]}


def test_an_8_bit_model_refuses_deep_images(trained):
    deep = write_spots("deep", images=3, pixels=times(18))
    assert verdicts(deep, status=2) == {"unreadable"}
    assert "more than 8 bits" in fmsd("val", "best", "--data", deep, status=2).stderr


@pytest.mark.parametrize(
    "pixels",
    [
        times(257),
        times(1),
        lambda grey: grey.astype(np.int16) - 300,
        lambda grey: grey / np.float32(255),
    ],
    ids=["16 bits", "8 bits in 16", "negative", "fractions"],
)
def test_a_12_bit_model_refuses_other_ranges(spots, pixels):
    other = write_spots("other", images=3, seed=1, suffix=".tif", pixels=pixels)
    assert verdicts(other, status=2) == {"unreadable"}
    assert "Scale it as they were" in fmsd("val", "best", "--data", other, status=2).stderr


def test_a_12_bit_export_finds_defects_when_run_as_the_docs_show(spots):
    said = fmsd_json("export", "best", "--data", spots, "--output", "model.onnx")
    assert "4095 becomes 255" in " ".join(said["notes"])
    shutil.copy(spots / "images/0.png", "part.png")
    assert cv2.imread("part.png", cv2.IMREAD_ANYDEPTH).max() > 3000
    exec(re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1], names := {})
    (ours,) = fmsd_json("predict", "model.onnx", "part.png")["rows"]
    confidences = names["results"][0].boxes.conf.tolist()
    assert confidences == pytest.approx([box["confidence"] for box in ours["boxes"]], abs=1e-3)
    assert ours["verdict"] == "NG"


@pytest.mark.parametrize(
    ("gain", "spot", "fits"), [(28, 0, True), (28, 120, True), (7, 120, False)]
)
def test_a_good_part_on_a_dark_field_fits_and_two_bits_fewer_do_not(gain, spot, fits):
    def photo(gain, spot):
        values = np.full((64, 64), 10 * gain, np.uint16)
        values[:20, :20] += spot * gain
        cv2.imwrite("part.png", values)
        return Photo.inspect(Path("part.png"))

    scale = pixel_range([photo(28, 120)])
    with nullcontext() if fits else pytest.raises(InputError, match="a median of 70"):
        photo(gain, spot).check_fits(scale)
