import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from folders import annotation, boxes_by_stem, read
from helpers import fmsd
from PIL import ExifTags, Image

from fmsd.nas.data.cache import open_cache
from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Photo, Picture, pixel_range
from fmsd.nas.standalone import FILL
from fmsd.results.store.records import Split, Subset
from fmsd.search_spaces.shape import Shape

RAMP = np.tile(np.arange(40, dtype=np.uint8) * 6, (20, 1))


def decoded(name):
    photo = Photo.inspect(Path(name))
    return photo.picture(pixel_range([photo])).decode()


def turned_by(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.bmp"), ("LA", "a.png"), ("P", "a.png"), ("RGBA", "a.tif"), ("CMYK", "a.tiff")],
)
def test_every_mode_becomes_rgb(mode, name):
    Image.fromarray(RAMP).convert(mode).save(name)
    assert (decoded(name) == RAMP[..., None]).all()


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_images_keep_their_contrast_and_their_colours(name, bits):
    deep = np.round(RAMP / 255 * (2**bits - 1)).astype(np.uint16)
    cv2.imwrite(name, deep)
    assert (decoded(name) == RAMP[..., None]).all()
    cv2.imwrite(name, np.dstack([0 * deep, 0 * deep, deep]))
    assert (decoded(name) == np.dstack([RAMP, 0 * RAMP, 0 * RAMP])).all()


@pytest.mark.parametrize(
    ("peaks", "levels"),
    [
        ((200, 900, 4000), (4095,)),
        ((3000, 9000, 60_000), (65_535,)),
        ((3000, 60_000), (4095, 65_535)),
    ],
)
def test_one_camera_has_one_white(peaks, levels):
    for peak in peaks:
        values = np.full((40, 40), peak, np.uint16)
        values[0, :3] = 65_535  # hot pixels
        cv2.imwrite(f"{peak}.png", values)
    assert pixel_range(Photo.inspect(Path(f"{peak}.png")) for peak in peaks).white_levels == levels


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("int16", 8, -9000),
        ("int32", 100, -12_000),
        ("float32", 5e-6, 0),
        ("float32", 0.01, -1),
        ("uint16", 2, 30_000),
    ],
)
def test_signed_tiny_and_narrow_values_keep_their_contrast(dtype, gain, offset):
    values = (RAMP.astype(float) * gain + offset).astype(dtype)
    if dtype != "uint16":
        values[0] = np.nan if dtype == "float32" else np.iinfo(dtype).min  # missing readings
    cv2.imwrite("height.tif", values)
    grey = decoded("height.tif")[1:, :, 0]
    np.testing.assert_allclose(grey, 25.5 + RAMP[1:] * (204 / RAMP.max()), atol=1)


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif", "deep.png", "deep.tif"])
def test_an_exif_rotation_is_applied(name):
    pixels = RAMP.astype(np.uint16) * 257 if "deep" in name else RAMP
    Image.fromarray(pixels).save(name, exif=turned_by(6))
    photo = Photo.inspect(Path(name))
    assert decoded(name).shape == (photo.height, photo.width, 3) == (40, 20, 3)
    np.testing.assert_allclose(decoded(name)[..., 0], np.rot90(RAMP, -1), atol=3)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_before_the_rotation_follow_their_pixels(orientation):
    pixels = np.zeros((20, 40), np.uint8)
    pixels[2:8, 25:35] = 255
    Path("data").mkdir()
    Image.fromarray(pixels).save("data/a.png", exif=turned_by(orientation))
    Path("data/a.xml").write_text(annotation(("pit", 26, 3, 35, 8), size=(40, 20)))
    rows, columns = np.nonzero(decoded("data/a.png")[..., 0])
    expected = ("pit", columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert boxes_by_stem(read("data")) == {"a": [expected]}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "empty"])
def test_an_image_cut_short_is_refused_and_leaves_no_protocol(voc, kind):
    image = voc / "IMAGES/4.png"
    Image.open(image).save(image, "PNG" if kind == "empty" else kind)
    image.write_bytes(image.read_bytes()[: 0 if kind == "empty" else -500])
    for command in (["data"], ["train", "yolo11n", "--data"]):
        assert f"Cannot read the image {image}" in fmsd(*command, voc, status=2).stderr
    assert "no runs" in fmsd("runs").stdout


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_too_many_pixels_are_refused_by_the_header(voc, side):
    header = b"IHDR" + struct.pack(">II5B", side, side, 8, 0, 0, 0, 0)
    whole = (voc / "IMAGES/4.png").read_bytes()
    (voc / "IMAGES/4.png").write_bytes(
        whole[:12] + header + zlib.crc32(header).to_bytes(4) + whole[33:]
    )
    assert "4.png has over 160,000,000 pixels" in fmsd("data", voc, status=2).stderr


def test_packing_letterboxes_pixels_and_boxes_alike():
    pixels = np.zeros((40, 160, 3), np.uint8)
    pixels[10:30, 40:80] = 255
    picture = Picture(name="", digest="a", width=160, height=40, decode=lambda: pixels)
    samples = (Sample(picture, (Box(0, 40, 10, 80, 30),)),)
    dataset = Dataset(name="", source="", classes=("a",), samples=samples)
    cache = open_cache(dataset, Split(subsets={"a": Subset.TRAIN}), Shape(64, 64), Path("pack.npy"))
    assert cache.boxes_of(0).tolist() == [[0, 16, 28, 32, 36]]
    assert (cache.pixels[0, 28:36, 16:32] == 255).all()
    assert (cache.pixels[0] == 255).sum() == 8 * 16 * 3
    assert (cache.pixels[0, :24] == FILL).all()
    assert cache.truth_of(0).tolist() == [[0, 40, 10, 80, 30]]


def test_a_contact_sheet_shows_boxes_in_colour_and_the_data_is_left_alone(voc):
    before = {path: path.stat().st_mtime_ns for path in voc.rglob("*")}
    fmsd("data", voc, "--sheet", "sheet.png")
    assert np.ptp(np.asarray(Image.open("sheet.png")), axis=2).max() > 200
    assert {path: path.stat().st_mtime_ns for path in voc.rglob("*")} == before
    assert "must end in" in fmsd("data", voc, "--sheet", "sheet.pdf", status=2).stderr
