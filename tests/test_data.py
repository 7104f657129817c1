import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import fmsd, fmsd_json, write_voc, write_yolo
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Picture
from fmsd.nas.data.pack import FILL, open_pack
from fmsd.nas.data.readers import read_dataset
from fmsd.nas.data.split import make_split, on_side, split_notes
from fmsd.nas.data.synthetic import generate
from fmsd.results.records import Side
from fmsd.search_spaces.errors import InputError

SIDES = ["train"] * 14 + ["val"] * 3 + ["test"] * 3


@pytest.fixture
def voc(tmp_path):
    return write_voc(generate(20), tmp_path / "voc")


@pytest.fixture
def yolo(tmp_path):
    return write_yolo(generate(20), tmp_path / "yolo", SIDES)


def boxes_by_stem(dataset):
    return {Path(sample.picture.name).stem: sample.boxes for sample in dataset.samples}


def sizes(folder):
    return [len(images) for images in fmsd_json("data", folder)["splits"].values()]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_voc_and_yolo_give_the_boxes_that_were_written(voc, yolo):
    written = {str(index): sample.boxes for index, sample in enumerate(generate(20).samples)}
    datasets = [read_dataset(str(path)) for path in (voc, yolo, yolo / "data.yaml")]
    for dataset in datasets:
        assert boxes_by_stem(dataset) == written
        assert (dataset.classes, dataset.notes) == (("pit", "scratch", "stain"), ())
    assert len({dataset.fingerprint for dataset in datasets}) == 1


def test_the_fingerprint_follows_content_and_not_names(voc):
    before = read_dataset(str(voc)).fingerprint
    moved = Path(shutil.move(voc, "缺陷 [moved]"))
    for file in moved.glob("*/3.*"):
        file.rename(file.with_stem("renamed"))
    (moved / "IMAGES/._3.png").write_bytes(b"litter")
    assert read_dataset(str(moved)).fingerprint == before
    edit(next(f for f in moved.glob("*/*.xml") if "pit" in f.read_text()), "pit", "stain")
    assert read_dataset(str(moved)).fingerprint != before


def test_repairs_are_made_and_reported(yolo):
    lines = [
        "\ufeff0\t0.5 0.5 0.5 0.5",
        "",
        "0 0.5 0.5 0.5 0.5",
        "1 1 0.5 0.5 0.5",
        "2 0.5 0.5 0 1",
    ]
    lines.append("2 0 0 0.25 0 0.25 0.5")
    (yolo / "labels/train/0.txt").write_bytes("\r\n".join(lines).encode())
    (yolo / "labels/train/1.txt").rename(yolo / "labels/train/one.txt")
    dataset = read_dataset(str(yolo))
    boxes = boxes_by_stem(dataset)
    assert boxes["0"] == (Box(0, 32, 32, 96, 96), Box(1, 96, 32, 128, 96), Box(2, 0, 0, 32, 64))
    assert boxes["1"] == ()
    assert dataset.notes == (
        "Boxes that repeat another, dropped: 1 (0.txt)",
        "Boxes over the edge, clipped: 1 (0.txt)",
        "Boxes with no area inside the image, dropped: 1 (0.txt)",
        "Images with no label file, taken as defect-free: 1 (1.png)",
        "Label files with no image in any split, ignored: 1 (one.txt)",
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("3 0.5 0.5 0.1 0.1", "Class 3 is not under `names`"),
        ("0 64 64 10 10", "not pixels"),
        ("0 0,5 0,5 0,1 0,1", "'0,5' is not a number"),
        ("0 0.5 nan 0.1 0.1", "'nan' is not a number"),
        ("0 0.5 0.5 0.1 0.1 0.97", "found 5"),
    ],
)
def test_a_bad_label_is_named_by_file_and_line(yolo, line, cause):
    (yolo / "labels/val/15.txt").write_text(f"\n{line}")
    with pytest.raises(InputError, match=f"15.txt, line 2: .*{cause}"):
        read_dataset(str(yolo))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<annotation>", "well-formed"),
        ("<annotation><object><name>pit</name></object></annotation>", "no <bndbox/xmin>"),
        ("<annotation><size><width>9</width><height>9</height></size></annotation>", "9×9"),
    ],
)
def test_a_bad_annotation_is_named(voc, content, cause):
    (voc / "ANNOTATIONS/4.xml").write_text(content)
    with pytest.raises(InputError, match=f"4.xml: .*{cause}"):
        read_dataset(str(voc))


def test_images_that_cannot_be_read_rightly_are_refused(voc):
    Image.fromarray(np.full((128, 128), 3000, np.uint16)).save(voc / "IMAGES/4.png")
    with pytest.raises(InputError, match=r"4\.png has more than 8 bits"):
        read_dataset(str(voc))
    cv2.imwrite(str(voc / "IMAGES/4.png"), np.full((128, 128, 3), 3000, np.uint16))
    with pytest.raises(InputError, match=r"4\.png has more than 8 bits"):
        read_dataset(str(voc))
    (voc / "IMAGES/4.png").write_text("not an image")
    with pytest.raises(InputError, match=r"Cannot read the image .*4\.png"):
        read_dataset(str(voc))


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tif"])
def test_an_exif_rotation_is_applied(name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    pixels = np.tile(np.arange(40, dtype=np.uint8) * 6, (20, 1))
    Image.fromarray(pixels).save(name, exif=exif)
    picture = Picture.from_file(Path(name))
    assert picture.decode().shape == (picture.height, picture.width, 3) == (40, 20, 3)
    np.testing.assert_allclose(picture.decode()[..., 0], np.rot90(pixels, -1), atol=3)


def test_a_given_split_is_kept_wherever_the_yaml_was_written(yolo):
    (yolo / "lists").mkdir()
    (yolo / "lists/test.txt").write_text("".join(f"./images/test/{n}.png\n" for n in (17, 18, 19)))
    edit(yolo / "data.yaml", "test: images/test", "path: /gone\ntest: lists/test.txt")
    edit(yolo / "data.yaml", "images/val", r"..\images\val")
    splits = fmsd_json("data", yolo)["splits"]
    assert all(Path(image).parent.name == side for side in splits for image in splits[side])
    assert sizes(yolo) == [14, 3, 3]


def write_image_sets(folder, spelling="{}", **lists):
    (folder / "ImageSets/Main").mkdir(parents=True, exist_ok=True)
    for name, stems in lists.items():
        (folder / f"ImageSets/Main/{name}.txt").write_text("\n".join(map(spelling.format, stems)))


@pytest.mark.parametrize("spelling", ["{}", "{}.png", r"D:\steel\IMAGES\{}.png"])
def test_voc_image_sets_are_kept(voc, spelling):
    write_image_sets(voc, spelling, trainval=range(15), val=range(4), test=range(15, 21))
    assert sizes(voc) == [11, 4, 5]
    assert "not there, ignored: 1" in read_dataset(str(voc)).notes[0]
    write_image_sets(voc, "other-{}", val=range(4))
    with pytest.raises(InputError, match=r"val\.txt names no image"):
        read_dataset(str(voc))


def test_image_sets_speak_only_of_their_own_folder(tmp_path):
    dataset = generate(30)
    for start, name in ((0, "train"), (10, "val"), (20, "test")):
        part = replace(dataset, samples=dataset.samples[start : start + 10])
        write_image_sets(write_voc(part, tmp_path / f"all/voc-{name}"), **{name: range(10)})
    assert sizes("all") == [10, 10, 10]


def test_masks_and_other_yaml_files_in_a_voc_folder_are_not_data(voc):
    before = read_dataset(str(voc))
    shutil.copytree(voc / "IMAGES", voc / "SegmentationClass")
    (voc / "camera.yaml").write_text("exposure: 12")
    assert read_dataset(str(voc)).fingerprint == before.fingerprint


def test_an_image_cut_short_is_refused_and_leaves_no_protocol(voc):
    image = voc / "IMAGES/4.png"
    Image.open(image).save(image, "JPEG")
    image.write_bytes(image.read_bytes()[:-200])
    assert "4.png" in fmsd("train", "yolo11n", "--data", voc, status=2).stderr
    assert "no runs" in fmsd("runs").stdout


@pytest.mark.parametrize("test", ["", "test: images/val\n"])
def test_a_missing_or_shared_test_split_is_carved_out_of_train(tmp_path, test):
    folder = write_yolo(generate(40), tmp_path / "yolo", ["train"] * 36 + ["val"] * 4)
    edit(folder / "data.yaml", "names", f"{test}names")
    assert sizes(folder) == [32, 4, 4]
    assert "no test split of its own" in " ".join(fmsd_json("data", folder)["notes"])


def test_a_held_out_copy_of_a_training_image_is_not_scored(yolo):
    shutil.copy(yolo / "images/train/0.png", yolo / "images/test/19.png")
    dataset = read_dataset(str(yolo))
    assert sizes(yolo) == [15, 3, 2]
    assert "Held-out copies" in " ".join(split_notes(dataset, make_split(dataset)))


def test_too_few_images_are_refused():
    with pytest.raises(InputError, match="no labelled defect"):
        make_split(generate(3))


def a_sample(digest, label):
    picture = Picture(name=digest, digest=digest, width=9, height=9, decode=None)
    return Sample(picture, () if label is None else (Box(label, 0, 0, 5, 5),))


@given(st.lists(st.integers(10, 80), min_size=1, max_size=5), st.integers(0, 300), st.randoms())
def test_a_split_is_stratified_whatever_the_order(class_sizes, defect_free, random):
    strata = dict(enumerate(class_sizes)) | {None: defect_free}
    samples = [a_sample(f"{label} {n}", label) for label in strata for n in range(strata[label])]
    dataset = Dataset(name="", source="", classes=tuple("abcde"), samples=tuple(samples))
    split = make_split(dataset)
    for side, share in zip(Side, (0.8, 0.1, 0.1), strict=True):
        held = on_side(dataset, split, side)
        counts = Counter(sample.boxes[0].label if sample.boxes else None for sample in held)
        assert abs(len(held) - share * len(samples)) < 1
        assert all(abs(counts[label] - share * size) < 1.5 for label, size in strata.items())
    random.shuffle(samples)
    assert make_split(replace(dataset, samples=tuple(samples))) == split


def test_packing_letterboxes_pixels_and_boxes_alike():
    pixels = np.zeros((40, 160, 3), np.uint8)
    pixels[10:30, 40:80] = 255
    picture = Picture(name="", digest="a", width=160, height=40, decode=lambda: pixels)
    samples = (Sample(picture, (Box(0, 40, 10, 80, 30),)),)
    dataset = Dataset(name="", source="", classes=("a",), samples=samples)
    pack = open_pack(dataset, {"a": Side.TRAIN}, 64, Path("pack.npy"))
    assert pack.boxes_of(0).tolist() == [[0, 16, 28, 32, 36]]
    assert (pack.pixels[0, 28:36, 16:32] == 255).all()
    assert (pack.pixels[0] == 255).sum() == 8 * 16 * 3
    assert (pack.pixels[0, :24] == FILL).all()
    assert pack.to_original(0, pack.boxes_of(0)[:, 1:]).tolist() == [[40, 10, 80, 30]]


def test_neu_det(neu_det):
    read = fmsd_json("data", neu_det)
    assert (read["images"], read["boxes"], len(read["classes"])) == (1800, 4186, 6)
    for images, each in zip(read["splits"].values(), (240, 30, 30), strict=True):
        names = [Path(image).stem for image in images]
        assert list(Counter(name.rpartition("_")[0] for name in names).values()) == [each] * 6
        assert ("patches_101" in names) == ("patches_105" in names)
    assert (
        fmsd_json("train", "yolo11n", "--data", neu_det, "--device", "cpu", "--dry-run")[
            "settings"
        ]["imgsz"]
        == 96
    )
