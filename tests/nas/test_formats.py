"""Each format, as each tool lays it out and as people then move and edit it."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from folders import SUBSETS, annotation, boxes_by_stem, edit, edit_json, read, sizes, write_voc
from helpers import fmsd, fmsd_json

from fmsd.nas.data.synthetic import generate
from fmsd.search_spaces.errors import InputError

SOURCE = generate(20)
WRITTEN = dict(zip(map(str, range(20)), boxes_by_stem(SOURCE).values(), strict=True))
NAMES = '["pit", "scratch", "stain"]'


def assert_reads_as_written(path, *repairs, split=True):
    dataset = read(path)
    assert boxes_by_stem(dataset) == WRITTEN
    assert len(dataset.repairs) == len(repairs), dataset.repairs
    assert all(words in " ".join(dataset.repairs) for words in repairs)
    given = {int(Path(each.picture.name).stem): each.given_subset for each in dataset.samples}
    assert given == dict(enumerate(SUBSETS if split else [None] * 20))


def move(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(source, target))


def renumber(folder, new_ids):
    for file in folder.rglob("[0-9]*.txt"):
        lines = [line.split(" ", 1) for line in file.read_text().splitlines()]
        file.write_text("".join(f"{new_ids[int(id_)]} {rest}\n" for id_, rest in lines))


def test_every_format_gives_the_boxes_that_were_written(voc, yolo, coco):
    assert_reads_as_written(voc, split=False)
    for path in (yolo, yolo / "data.yaml", coco):
        assert_reads_as_written(path)
    assert len({read(path).fingerprint for path in (voc, yolo, coco)}) == 1


@pytest.mark.parametrize("layout", ["voc", "yolo", "coco"])
def test_moving_litter_and_case_change_nothing(layout, request):
    folder = request.getfixturevalue(layout)
    before = read(folder).fingerprint
    moved = move(folder, "缺陷 [moved] 100%/inner")
    for file in [*moved.rglob("3.*"), *moved.rglob("4.png")]:
        file.rename(file.with_suffix(file.suffix.upper()))
    for each in [each for each in moved.rglob("*") if each.is_dir()]:
        for litter in ("._3.png", "Thumbs.db", "@eaDir/3.png", "__MACOSX/3.xml", ".ipynb/3.txt"):
            (each / litter).parent.mkdir(exist_ok=True)
            (each / litter).write_bytes(b"\xff litter")
        (each / "loop").symlink_to(moved.absolute())
    for path in (moved, moved.parent):
        assert (read(path).fingerprint, read(path).repairs) == (before, {})


def test_a_changed_label_is_other_data(voc):
    before = read(voc).fingerprint
    edit(next(f for f in voc.glob("*/*.xml") if "pit" in f.read_text()), "pit", "stain")
    assert read(voc).fingerprint != before


def test_repairs_are_made_and_reported(yolo):
    lines = [
        "\ufeff0\t0.5 0.5 0.5 0.5",
        "",
        "0 0.5 0.5 0.5 0.5",
        "1 1 0.5 0.5 0.5",
        "2 0.5 0.5 0 1",
    ]
    lines.append("2.0 0 0 0.25 0 0.25 0.5")
    (yolo / "labels/train/0.txt").write_bytes("\r\n".join(lines).encode())
    (yolo / "labels/train/1.txt").rename(yolo / "labels/val/one.txt")
    boxes = boxes_by_stem(read(yolo))
    assert boxes["0"] == [
        ("pit", 32, 32, 96, 96),
        ("scratch", 96, 32, 128, 96),
        ("stain", 0, 0, 32, 64),
    ]
    assert boxes["1"] == []
    assert fmsd_json("data", yolo)["repairs"] == {
        "Boxes that repeat another, dropped": ["labels/train/0.txt, line 3"],
        "Boxes over the edge, clipped": ["labels/train/0.txt, line 4"],
        "Boxes with no area inside the image, dropped": ["labels/train/0.txt, line 5"],
        "Images with no label file, taken as defect-free": ["images/train/1.png"],
        "Label files with no image, ignored": ["labels/val/one.txt"],
    }
    plan = fmsd("train", "yolo11n", "--data", yolo, "--dry-run", "--set", "batch=2").stderr
    assert "Boxes over the edge, clipped: 1" in plan


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("3 0.5 0.5 0.1 0.1", "Class 3 is not in `names`"),
        ("-1 0.5 0.5 0.1 0.1", "cannot be -1"),
        ("0 64 64 10 10", "not pixels"),
        ("0 0.5 nan 0.1 0.1", "'nan' is not a number"),
        ("0 0.5 0.5 0.1", "found 3"),
        ("划痕 0.5 0.5 0.1 0.1", "not UTF-8"),
    ],
)
def test_a_bad_label_is_named_by_file_and_line(yolo, line, cause):
    (yolo / "labels/val/15.txt").write_text(f"\n{line}", encoding="gbk")
    with pytest.raises(InputError, match=f"15.txt, line 2: .*{cause}"):
        read(yolo)


@pytest.mark.parametrize(
    ("old", "new", "repairs"),
    [
        ("images/val", r"..\Images\VAL", []),
        ("images/val", r"D:\steel\images\val", ["lead nowhere"]),
        ("names", "path: /gone\nnames", ["lead nowhere"]),
        ("names", "path: ../datasets/yolo\nnames", []),
        ("val:", "valid:", []),
        (NAMES, "\n  2: stain\n  0: pit\n  1: scratch", []),
        (NAMES, "[pit, scratch, stain, placeholder]", ["no box"]),
    ],
)
def test_a_data_yaml_as_people_write_it(yolo, old, new, repairs):
    edit(yolo / "data.yaml", old, new)
    assert_reads_as_written(yolo, *repairs)


def test_a_path_that_leads_nowhere_is_never_cut_to_another_side(yolo):
    edit(yolo / "data.yaml", "images/val", "../valid/images")
    assert read(yolo).repairs["Splits that are not there, ignored"] == ["val: ../valid/images"]
    assert len(read(yolo).repairs["Images that the YAML file does not lead to, ignored"]) == 3


@pytest.mark.parametrize("style", ["path", "absolute", "lists"])
def test_a_copy_of_a_dataset_is_not_read_as_its_original(yolo, style):
    if style == "path":
        edit(yolo / "data.yaml", "names", f"path: {yolo}\nnames")
    for subset in set(SUBSETS) if style != "path" else ():
        (yolo / f"{subset}.txt").write_text("\n".join(map(str, yolo.glob(f"images/{subset}/*"))))
        edit(
            yolo / "data.yaml",
            f"images/{subset}",
            f"{subset}.txt" if style == "lists" else f"{yolo}/images/{subset}",
        )
    copy = shutil.copytree(yolo, Path("copy").absolute())
    assert all(Path(each.picture.name).is_relative_to(copy) for each in read(copy).samples)


def test_a_lost_label_does_not_pass_to_a_good_part_with_its_name(voc):
    for file in [*voc.rglob("*.png"), *voc.rglob("*.xml")]:
        move(file, f"parts/{'good' if file.name == '3.png' else 'bad'}/{file.name}")
    assert WRITTEN["3"] != boxes_by_stem(read("parts"))["3"] == []


def test_labels_in_two_formats_are_refused(voc, yolo):
    (voc / "ANNOTATIONS/3.xml").unlink()
    shutil.copy(yolo / "labels/train/3.txt", voc / "ANNOTATIONS")
    assert "Save them all in one format" in fmsd("data", voc, status=2).stderr


def test_a_blank_line_among_classes_is_skipped_only_where_the_ids_say_so(yolo):
    (yolo / "data.yaml").unlink()
    (yolo / "classes.txt").write_text("pit\n\nscratch\nstain\n\n")
    assert_reads_as_written(yolo)
    renumber(yolo, (0, 2, 2))
    assert "classes.txt, line 2: This blank line" in fmsd("data", yolo, status=2).stderr


def test_two_exports_in_one_folder_are_merged_by_name(yolo):
    first, second = move(yolo, "both/first"), Path("both/second")
    for kind in ("images", "labels"):
        move(first / kind / "test", second / kind / "test")
    renumber(second, (2, 1, 0))
    (second / "data.yaml").write_text("names: [stain, scratch, pit]")
    assert_reads_as_written("both")


def test_rotated_boxes_and_keypoints(voc, yolo):
    turned = (
        "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
    )
    xml = annotation(("pit", 11, 41, 70, 60)).replace("</object>", f"{turned}</object>")
    (voc / "ANNOTATIONS/4.xml").write_text(xml)
    assert boxes_by_stem(read(voc))["4"] == [("pit", 30, 20, 50, 80)]
    edit(yolo / "data.yaml", "names", "kpt_shape: [1, 2]\nnames")
    edit(yolo / "labels/train/3.txt", "\n", " 0.1 0.1\n")
    assert_reads_as_written(yolo)


def test_a_stray_box_does_not_make_a_wrong_size_a_resized_image(voc):
    for xml in voc.rglob("*.xml"):
        edit(xml, "</filename>", "</filename><size><width>640</width><height>640</height></size>")
    (voc / "ANNOTATIONS/4.xml").write_text(annotation(("pit", 1, 1, 150, 9), size=(640, 640)))
    assert boxes_by_stem(read(voc)) == WRITTEN | {"4": [("pit", 0, 0, 128, 9)]}


def test_class_names_stay_as_they_were_typed(yolo):
    edit(yolo / "data.yaml", NAMES, "[null, 1.10, 划痕]")
    assert read(yolo).classes == ("null", "1.10", "划痕")


@pytest.mark.parametrize(
    ("ids", "names", "repairs"),
    [
        ((1, 2, 3), NAMES, ["count from 1"]),
        ((1, 2, 3), "[background, pit, scratch, stain]", ["no box"]),
        ((2, 7, 40), "{2: pit, 7: scratch, 40: stain}", []),
    ],
)
def test_class_ids_may_start_anywhere(yolo, ids, names, repairs):
    renumber(yolo, ids)
    edit(yolo / "data.yaml", NAMES, names)
    assert_reads_as_written(yolo, *repairs)


def test_roboflow(yolo):
    for kind in ("images", "labels"):
        for subset, folder in (("train", "train"), ("val", "valid"), ("test", "test")):
            move(yolo / kind / subset, yolo / folder / kind)
    paths = "train: ../train/images\nval: ../valid/images\ntest: ../test/images"
    (yolo / "data.yaml").write_text(f"{paths}\nnc: 3\nnames: {NAMES}")
    assert_reads_as_written(yolo)
    shutil.rmtree(yolo / "test")
    assert "Splits that are not there, ignored" in read(yolo).repairs


@pytest.mark.parametrize("start", ["./", "data/", "C:\\Users\\me\\steel\\", "/old/place/"])
@pytest.mark.parametrize("described", [True, False])
def test_list_files_wherever_they_were_written(yolo, start, described):
    for subset in set(SUBSETS):
        lines = [f"{start}images/{subset}/{n}.png" for n in range(20) if SUBSETS[n] == subset]
        (yolo / f"{subset}.txt").write_text(
            "\r\n".join([*lines, f"{start}images/{subset}/gone.png"])
        )
        edit(yolo / "data.yaml", f"images/{subset}", f"{subset}.txt")
    if not described:
        (yolo / "data.yaml").unlink()
        (yolo / "obj.names").write_text("pit\nscratch\nstain\n")
    assert_reads_as_written(yolo, "not there")


def test_labelimg_folders_each_have_their_own_order_of_classes(yolo):
    renumber(yolo / "labels/train", (2, 1, 0))
    for subset in set(SUBSETS):
        names = "stain\nscratch\npit" if subset == "train" else "pit\r\nscratch\r\nstain\r\n"
        (yolo / f"labels/{subset}/classes.txt").write_text(names, encoding="utf-8-sig")
    with pytest.raises(InputError, match="different orders"):
        read(yolo)
    (yolo / "data.yaml").unlink()
    assert_reads_as_written(yolo)


def test_one_flat_folder_with_no_list_of_classes(yolo):
    for file in [*yolo.rglob("*.png"), *yolo.rglob("*.txt")]:
        move(file, f"flat/{file.name}")
    assert read("flat").classes == ("0", "1", "2")
    Path("flat/classes.txt").write_text("pit\nscratch\nstain")
    for path in ("flat", "flat/classes.txt"):
        assert_reads_as_written(path, split=False)


@pytest.mark.parametrize("layout", ["voc", "yolo"])
def test_one_file_name_in_two_folders(layout, request):
    folder = request.getfixturevalue(layout)
    for name, camera in (("1", "left"), ("2", "right")):
        for file in list(folder.rglob(f"{name}.*")):
            move(file, file.parent / camera / f"same{file.suffix}")
    dataset = read(folder)
    found = {Path(s.picture.name).parent.name: s.boxes for s in dataset.samples}
    assert (found["left"], found["right"]) == (SOURCE.samples[1].boxes, SOURCE.samples[2].boxes)
    assert not dataset.repairs


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<annotation>\n<object>", "line 2: .*well-formed"),
        ("<annotation>\n<object><name>pit</name></object></annotation>", "line 2: .*<bndbox/xmin>"),
        (annotation(("pit", 0.1, 0.1, 0.5, 0.5)), "line 2: .*not fractions"),
        (annotation(("pit", 1, 1, 9, 9), size=(64, 64)), "line 1: .*64×64.*128×128"),
    ],
)
def test_a_bad_annotation_is_named_by_file_and_line(voc, content, cause):
    (voc / "ANNOTATIONS/4.xml").write_text(content)
    with pytest.raises(InputError, match=f"4.xml, {cause}"):
        read(voc)


@pytest.mark.parametrize(
    ("size", "written", "meant", "repair"),
    [
        ((0, 0), (11, 21, 30, 40), (10, 20, 30, 40), "ignored"),
        ((64, 64), (11, 21, 100, 40), (10, 20, 100, 40), "ignored"),
        ((256, 256), (21, 41, 200, 80), (10, 20, 100, 40), "scaled"),
        ((128, 128), (30, 40, 11, 21), (10, 20, 30, 40), "swapped"),
    ],
)
def test_boxes_decide_between_a_wrong_size_and_a_resized_image(voc, size, written, meant, repair):
    (voc / "ANNOTATIONS/4.xml").write_text(annotation(("pit", *written), size=size))
    dataset = read(voc)
    assert boxes_by_stem(dataset)["4"] == [("pit", *meant)]
    assert repair in " ".join(dataset.repairs)


def test_xml_in_its_declared_encoding_and_with_no_entity_read(voc):
    Path("secret").write_text("secret")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "file://{Path("secret").absolute()}">]>'
    xml = annotation(("划痕", 1, 1, 9, 9)).replace("</name>", "&e;</name>")
    declared = f'<?xml version="1.0" encoding="GBK"?>{entity}{xml}'
    (voc / "ANNOTATIONS/4.xml").write_text(declared, encoding="gbk")
    assert boxes_by_stem(read(voc))["4"] == [("划痕", 0, 0, 9, 9)]


def write_image_sets(folder, spelling="{}", **lists):
    (folder / "ImageSets/Main").mkdir(parents=True, exist_ok=True)
    for name, stems in lists.items():
        (folder / f"ImageSets/Main/{name}.txt").write_text("\n".join(map(spelling.format, stems)))


@pytest.mark.parametrize("spelling", ["{}", "{}.png", r"D:\steel\IMAGES\{}.png"])
def test_voc_image_sets_are_kept(voc, spelling):
    write_image_sets(voc, spelling, trainval=range(17), val=range(14, 17), test=range(17, 21))
    assert_reads_as_written(voc, "not there")
    write_image_sets(voc, spelling, train=range(15))
    assert "Images in both train and val, kept in train" in read(voc).repairs
    write_image_sets(voc, "other-{}", val=range(4))
    with pytest.raises(InputError, match=r"val\.txt names no image"):
        read(voc)


def test_image_sets_speak_only_of_their_own_folder(tmp_path):
    dataset = generate(30)
    for start, name in ((0, "train"), (10, "val"), (20, "test")):
        part = replace(dataset, samples=dataset.samples[start : start + 10])
        write_image_sets(write_voc(part, tmp_path / f"all/voc-{name}"), **{name: range(10)})
    assert sizes("all") == [10, 10, 10]


def test_masks_and_other_files_in_a_voc_folder_are_not_data(voc):
    shutil.copytree(voc / "IMAGES", voc / "SegmentationClass")
    (voc / "camera.yaml").write_text("exposure: 12")
    (voc / "camera.json").write_text("{not even JSON")
    (voc / "camera.xml").write_text("<camera/>")
    assert_reads_as_written(voc, "not Pascal VOC", "Masks", split=False)


def test_coco_as_roboflow_and_label_studio_write_it(coco):
    def exported(content):
        content["categories"] = [{"id": 0, "name": "defects"}, *reversed(content["categories"])]
        for image in content["images"]:
            image["file_name"] = f"..\\media\\upload\\{image['file_name']}"
        for each in content["annotations"]:
            x, y, width, height = each["bbox"]
            each |= {"bbox": [], "segmentation": [[x, y, x + width, y, x, y + height]]}

    edit_json(coco / "annotations/instances_train2017.json", exported)
    for subset in set(SUBSETS):
        move(coco / f"annotations/instances_{subset}2017.json", coco / f"{subset}2017/_labels.json")
    assert_reads_as_written(coco, "no box")


def test_one_coco_file_is_all_the_data(coco):
    dataset = read(coco / "annotations/instances_train2017.json")
    assert (dataset.name, len(dataset.samples)) == ("coco", 14)
    assert len(dataset.repairs["Images that are not listed, ignored"]) == 6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c["annotations"][1].update(category_id=99), r"annotations\[1\]: Category 99"),
        (lambda c: c["annotations"][1].update(bbox=[1, 2, "x", 4]), r"annotations\[1\]\.bbox"),
        (lambda c: c["images"][1].update(id=0), "2 images have the id 0"),
        (lambda c: [a.update(bbox=[0.1] * 4) for a in c["annotations"]], "not fractions"),
        (lambda c: [i.update(file_name="gone.png") for i in c["images"]], "such as 'gone.png'"),
    ],
)
def test_a_bad_coco_entry_is_named(coco, change, cause):
    edit_json(coco / "annotations/instances_train2017.json", change)
    with pytest.raises(InputError, match=f"instances_train2017.json.*{cause}"):
        read(coco)


def test_broken_json_is_named_by_its_line(coco):
    edit(coco / "annotations/instances_val2017.json", '"id": 14,', '"id": 14')
    with pytest.raises(InputError, match=r"val2017\.json, line 5"):
        read(coco)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("labels/train/0.txt", "0 0.5 0.5 0.1 0.1\n" * 10_001, "over 10,000 boxes"),
        ("data.yaml", "names: " + "[" * 5000, "nested more than 20"),
        (
            "data.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "100,000 values",
        ),
        ("data.yaml", "names:\n\t- pit", "line 2: YAML takes no tabs"),
        ("data.yaml", 'path: "D:\\steel"', "line 1: Between double quotes"),
    ],
    ids=["boxes", "nesting", "aliases", "tabs", "backslashes"],
)
def test_limits_and_typing_mistakes_are_refused_by_their_cause(yolo, file, content, cause):
    (yolo / file).write_text(content)
    assert cause in fmsd("data", yolo, status=2).stderr
