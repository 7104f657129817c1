import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from folders import edit, read, sizes, write_voc, write_yolo
from helpers import a_protocol, fmsd, fmsd_json
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Picture
from fmsd.nas.data.splits.choose import choose_split
from fmsd.nas.data.synthetic import generate
from fmsd.results.store.records import Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.errors import InputError

BLANK = np.zeros((32, 32))


def a_sample(name, label=0, pixels=BLANK, at=0):
    rgb = np.dstack([pixels.clip(0, 255).astype(np.uint8)] * 3)
    picture = Picture(name=f"{name}.png", digest=str(name), width=99, height=99, decode=lambda: rgb)
    return Sample(picture, () if label is None else (Box(label, at, 0, at + 5, 5),))


def a_dataset(samples):
    return Dataset(name="", source="", classes=tuple("abcde"), samples=tuple(samples))


def texture(seed):
    return cv2.resize(np.random.default_rng(seed).uniform(40, 160, (16, 16)), (64, 64))


def subsets_by(family, dataset, split):
    found = {}
    for sample in dataset.samples:
        found.setdefault(family(sample), set()).add(split.subsets[sample.key])
    return found


def store(split):
    workspace = Workspace(Path("fmsd-runs"))
    with workspace.writing():
        workspace.ledger.use(replace(a_protocol(), split=split.key), split)


@settings(max_examples=25)
@given(st.lists(st.integers(10, 80), min_size=1, max_size=5), st.integers(0, 300), st.randoms())
def test_a_split_is_stratified_whatever_the_order(class_sizes, defect_free, random):
    strata = dict(enumerate(class_sizes)) | {None: defect_free}
    samples = [a_sample(f"{label} {n}", label) for label in strata for n in range(strata[label])]
    dataset = a_dataset(samples)
    split = choose_split(dataset)
    for subset, share in zip(Subset, (0.8, 0.1, 0.1), strict=True):
        held = dataset.on(split, subset)
        counts = Counter(sample.boxes[0].label if sample.boxes else None for sample in held)
        assert abs(len(held) - share * len(samples)) <= len(class_sizes)
        assert all(abs(counts[label] - share * size) < 2 for label, size in strata.items())
    random.shuffle(samples)
    assert choose_split(a_dataset(samples)) == split


@settings(max_examples=25)
@given(st.lists(st.integers(10, 60), min_size=2, max_size=4))
def test_old_images_keep_their_sides_as_new_ones_come(batches):
    samples, stored = [], []
    for count in batches:
        samples += [a_sample(len(samples) + n, n % 2) for n in range(count)]
        split = choose_split(a_dataset(samples), stored)
        assert all(earlier.subsets.items() <= split.subsets.items() for earlier in stored)
        assert abs(Counter(split.subsets.values())[Subset.TEST] - len(samples) / 10) <= 2
        stored.insert(0, split)
    assert choose_split(a_dataset(samples[: batches[0]]), stored) == stored[-1]


@pytest.mark.parametrize(
    "copy",
    [
        lambda n, k: (f"{n}_jpg.rf.{k}f3a", texture(100 * k + n)),
        lambda n, k: (f"{n}_aug{k}" if k else n, texture(100 * k + n)),
        lambda n, k: (f"{k}x{n}x", np.rot90(texture(n)[:: -1 if k else 1], k)),
        lambda n, k: (f"{k}x{n}x", np.roll(texture(n), k, 1) * (1 + k / 4)),
    ],
    ids=["roboflow", "suffix", "flipped", "burst"],
)
def test_kin_stay_together(copy):
    samples = [a_sample(copy(n, k)[0], 0, copy(n, k)[1], at=n) for n in range(40) for k in range(3)]
    dataset = a_dataset(samples)
    families = subsets_by(lambda sample: sample.boxes, dataset, choose_split(dataset))
    assert Counter(subset for (subset,) in families.values()) == {"train": 32, "val": 4, "test": 4}


@pytest.mark.parametrize("noise", [0, 0.5, 6])
def test_good_parts_that_all_look_alike_are_shared_out(noise):
    rng = np.random.default_rng(0)

    def shot():
        return np.roll(texture(0), rng.integers(3), 1) + rng.normal(0, noise, (64, 64))

    dataset = a_dataset(a_sample(n, None if n % 10 else 0, shot(), n % 83) for n in range(500))
    split = choose_split(dataset)
    for subset in (Subset.VAL, Subset.TEST):
        counts = Counter(bool(sample.boxes) for sample in dataset.on(split, subset))
        assert 38 <= counts[False] <= 52 and 3 <= counts[True] <= 12
    assert len(split.subsets) == 500


def test_the_frames_of_a_video_stay_together():
    noise = np.random.default_rng(0).normal(0, 4, (300, 64, 64))
    dataset = a_dataset(
        a_sample(n, 0, texture(n // 50) + noise[n], 9 * (n // 50)) for n in range(300)
    )
    scenes = subsets_by(lambda sample: sample.boxes, dataset, choose_split(dataset))
    assert [len(subsets) for subsets in scenes.values()] == [1] * 6


def test_names_alone_neither_swallow_a_class_nor_drop_an_image():
    dataset = a_dataset(a_sample(f"wood_rot_{n}", 0, texture(n)) for n in range(40))
    assert len(dataset.on(choose_split(dataset), Subset.TEST)) == 4
    uploads = [
        replace(a_sample(f"{n}_jpg.rf.{subset}", 0, texture(9 * k + n)), given_subset=subset)
        for k, subset in enumerate(Subset)
        for n in range(5)
    ]
    assert len(choose_split(a_dataset(uploads)).subsets) == 15


def test_a_split_file_does_not_reach_other_data_through_a_shared_image():
    earlier = replace(choose_split(a_dataset(map(a_sample, range(20)))), from_file=True)
    other = [replace(a_sample(n), given_subset=[*Subset][n % 3]) for n in range(19, 49)]
    split = choose_split(a_dataset(other), [earlier])
    assert split.subsets == {sample.key: sample.given_subset for sample in other}


def test_group_by_keeps_parts_together_and_is_remembered():
    samples = [a_sample(f"part{n // 5}_shot{n % 5}") for n in range(150)]
    first = choose_split(a_dataset(samples[:98]), group_by=r"part(\d+)_")
    dataset = a_dataset(samples)
    split = choose_split(dataset, [first])
    parts = subsets_by(lambda sample: sample.picture.name.partition("_")[0], dataset, split)
    assert Counter(subset for (subset,) in parts.values()) == {"train": 24, "val": 3, "test": 3}
    for pattern, cause in (("(", "not a regular"), ("lot", "no file name"), ("part", "too few")):
        with pytest.raises(InputError, match=cause):
            choose_split(dataset, group_by=pattern)


def test_a_saved_split_comes_back_and_stays(yolo):
    made = fmsd_json("data", yolo, "--save-split", "split.csv")["splits"]
    assert fmsd_json("data", yolo, "--split", "split.csv")["splits"] == made
    rows = [f"{n}.PNG; {'Train' if n > 7 else 'valid' if n > 3 else 'test'}" for n in range(20)]
    Path("excel.csv").write_text("\r\n".join(["Image;Split", *rows, ";"]), encoding="utf-8-sig")
    assert sizes(yolo, "--split", "excel.csv") == [12, 4, 4]
    store(choose_split(read(yolo), file="excel.csv"))
    assert (sizes(yolo), sizes(yolo, "--split", "given")) == ([12, 4, 4], [14, 3, 3])
    for old, new, cause in (
        ("; test", "; tset", "line 2: Unknown split"),
        ("\n1.", "\nx.", "line 3"),
    ):
        shutil.copy("excel.csv", "bad.csv")
        edit(Path("bad.csv"), old, new)
        assert cause in fmsd("data", yolo, "--split", "bad.csv", status=2).stderr


def test_a_stored_split_outlasts_moving_and_relabelling(tmp_path):
    folder = write_voc(generate(40), tmp_path / "voc")
    first = choose_split(read(folder))
    for file in (file for file in folder.glob("*/1*.xml") if "pit" in file.read_text()):
        edit(file, "pit", "stain")
    moved = read(shutil.move(folder, "moved"))
    assert choose_split(moved, [first]).key == first.key != choose_split(moved).key


@pytest.mark.parametrize("test", ["", "test: images/val\n", "test:\n"])
def test_a_missing_or_shared_test_split_is_carved_out_of_train(tmp_path, test):
    folder = write_yolo(generate(40), tmp_path / "yolo", ["train"] * 36 + ["val"] * 4)
    edit(folder / "data.yaml", "names", f"{test}names")
    assert sizes(folder) == [32, 4, 4]
    assert "no test split of its own" in " ".join(fmsd_json("data", folder)["notes"])


def test_held_out_repeats_of_a_training_image_are_not_scored(yolo):
    shutil.copy(yolo / "images/train/1.png", yolo / "images/test/19.png")
    Image.open(yolo / "images/train/2.png").save(yolo / "images/val/again.jpg", quality=95)
    shutil.copy(yolo / "labels/train/2.txt", yolo / "labels/val/again.txt")
    found = fmsd_json("data", yolo, "--save-split", "split.csv")
    assert sizes(yolo) == sizes(yolo, "--split", "split.csv") == [14, 3, 2]
    assert found["leaks"] == {
        "Repeats of a seen image, left out of val": ["images/val/again.jpg"],
        "Repeats of a seen image, left out of test": ["images/test/19.png"],
    }


@settings(max_examples=25)
@given(st.integers(1, 6), st.integers(1, 6), st.integers(40, 100))
def test_each_stratum_gets_its_share_whatever_the_size_of_its_groups(good, bad, parts):
    samples = [a_sample(f"good{n // good}_{n}", None) for n in range(good * parts)]
    samples += [a_sample(f"bad{n // bad}_{n}") for n in range(bad * parts)]
    samples += [a_sample(f"single{n}_", 1) for n in range(parts)]
    dataset = a_dataset(samples)
    split = choose_split(dataset, group_by="^[^_]+")
    for subset in (Subset.VAL, Subset.TEST):
        kinds = Counter(s.picture.name.rstrip("0123456789_.png") for s in dataset.on(split, subset))
        assert abs(kinds["good"] - good * parts / 10) <= 2 * good
        assert abs(kinds["bad"] - bad * parts / 10) <= 2 * bad


def test_unlisted_good_images_follow_their_twins_and_the_rest_are_shared_out():
    subsets = [Subset.TRAIN] * 20 + [Subset.VAL] * 5 + [Subset.TEST] * 15
    listed = [replace(a_sample(n, 0, texture(n)), given_subset=s) for n, s in enumerate(subsets)]
    twins = [a_sample(f"twin {n}", None, texture(n) + 9) for n in range(40)]
    others = [a_sample(f"other {n}", None, texture(100 + n)) for n in range(50)]
    split = choose_split(a_dataset(listed + twins + others))
    assert [split.subsets[each.key] for each in listed] == subsets
    assert [split.subsets[each.key] for each in twins] == subsets
    assert Counter(split.subsets[each.key] for each in others) == {"train": 40, "val": 5, "test": 5}

    more = a_dataset([*listed, *twins, *others, a_sample("new", None, texture(999))])
    assert split.subsets.items() <= choose_split(more, [split]).subsets.items()


def test_split_new_sets_a_given_split_aside_until_it_is_asked_for(yolo):
    assert (sizes(yolo), sizes(yolo, "--split", "new")) == ([14, 3, 3], [16, 2, 2])
    store(choose_split(read(yolo), file="new"))
    assert (sizes(yolo), sizes(yolo, "--split", "given")) == ([16, 2, 2], [14, 3, 3])


def test_too_few_images_are_refused():
    with pytest.raises(InputError, match="no labelled defect"):
        choose_split(generate(2))
