"""The exports of labelling tools and public datasets, and what must never pass for a good part."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from folders import annotation, boxes_by_stem, read
from helpers import fmsd, fmsd_json
from PIL import Image, ImageDraw

from fmsd.nas.data.names import good_words
from fmsd.search_spaces.errors import InputError

WIDTH, HEIGHT, PARTS = 80, 60, range(12)


def name(n):
    return ("dent", "tear")[n % 2]


def box(n):
    return 5 + 4 * n, 30 - 2 * n, 21 + 4 * n, 42 - 2 * n


RIGHT = {f"p{n}": [(name(n), *box(n))] for n in PARTS}


def mask(n):
    marked, (left, top, right, bottom) = np.zeros((HEIGHT, WIDTH), np.uint8), box(n)
    marked[top:bottom, left:right] = 255
    return marked


def surface(n):
    coarse = np.random.default_rng(n).integers(100, 220, (15, 20), np.uint8)
    return cv2.resize(coarse, (WIDTH, HEIGHT))


def part(n):
    return np.where(mask(n), 20, surface(n)).astype(np.uint8)


def put(path, content):
    (path := Path("data", path)).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path, quality=95)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def images(path="images/p{}.png"):
    for n in PARTS:
        put(path.format(n), part(n))


def line(n):
    left, top, right, bottom = np.divide(box(n), (WIDTH, HEIGHT) * 2)
    return f"{n % 2} {(left + right) / 2} {(top + bottom) / 2} {right - left} {bottom - top}"


def yolo(path="labels/p{}.txt".format, spelling=str, parts=PARTS):
    put("classes.txt", "dent\ntear")
    for n in parts:
        put(path(n), spelling(line(n)))


def labelme():
    for n in PARTS:
        left, top, right, bottom = box(n)
        points = [[right, bottom], [left, top], *([[left, bottom]] * (n % 3))]
        shape = {
            "label": name(n),
            "points": points,
            "shape_type": "polygon" if n % 3 else "rectangle",
        }
        put(
            f"images/p{n}.json",
            {
                "shapes": [shape],
                "imagePath": f"..\\p{n}.png",
                "imageWidth": WIDTH,
                "imageHeight": HEIGHT,
            },
        )


def cvat():
    shapes = [
        '<box label="{0}" xtl="{1}" ytl="{2}" xbr="{3}" ybr="{4}"/>',
        '<polygon label="{0}" points="{1},{2};{3},{2};{3},{4}"/>',
        '<mask label="{0}" left="{1}" top="{2}" width="16" height="12"/><tag label="x"/>',
    ]
    entries = (
        f'<image name="p{n}.png">{shapes[n % 3].format(name(n), *box(n))}</image>' for n in PARTS
    )
    put("annotations.xml", "<annotations>\n{}</annotations>".format("\n".join(entries)))


def percent(n):
    """Every third rectangle is turned by a quarter, about its first corner."""
    left, top, right, _ = box(n)
    x, width, height, turn = (right, 12, 16, 90) if n % 3 == 0 else (left, 16, 12, 0)
    shape = {"x": x / 0.8, "y": top / 0.6, "width": width / 0.8, "height": height / 0.6}
    return shape | {"rotation": turn, "rectanglelabels": [name(n)]}


SIZE = {"original_width": WIDTH, "original_height": HEIGHT}


def label_studio():
    tasks = [
        {
            "data": {"image": f"/data/upload/3/0a1b2c3d-p{n}.png"},
            "annotations": [{"result": [SIZE | {"value": percent(n)}]}, {"was_cancelled": True}],
        }
        for n in PARTS
    ]
    put("images/unseen.png", part(3)[::-1])
    put("export.json", [*tasks, {"data": {"image": "unseen.png"}, "annotations": []}])


def label_studio_short():
    link = "/data/local-files/?d=images%5Cp{}.png".format
    put(
        "export.json",
        [{"image": link(n), "annotation_id": n, "label": [SIZE | percent(n)]} for n in PARTS],
    )


def dota():
    put("data.yaml", "train: images\nnames: [dent, tear]")
    for n in PARTS:
        put(
            f"labelTxt/p{n}.txt",
            "gsd:null\n{1} {2} {3} {2} {3} {4} {1} {4} {0} 0".format(name(n), *box(n)),
        )


def rolabelimg():
    for n in PARTS:
        values = {"cx": box(n)[0] + 8, "cy": box(n)[1] + 6, "w": 12, "h": 16, "angle": np.pi / 2}
        turned = "".join(f"<{key}>{value}</{key}>" for key, value in values.items())
        put(
            f"p{n}.xml",
            f"<annotation><object><name>{name(n)}</name><robndbox>{turned}</robndbox></object></annotation>",
        )


def table(header, row):
    def write():
        put("boxes.csv", header + "".join(row(f"p{n}", name(n), *box(n)) + "\n" for n in PARTS))

    return write


def runs(stem, label, left, top, right, bottom):
    own = " ".join(f"{x * HEIGHT + top + 1} {bottom - top}" for x in range(left, right))
    return f"{stem}.png_{label},{own}\n{stem}.png_other,"


def masks_by_class(path="ground_truth/{name}/p{n}_mask.png", change=np.asarray):
    for n in PARTS:
        put(path.format(name=name(n), n=n), change(mask(n)))


FORMATS = {
    "labelme": labelme,
    "cvat": cvat,
    "label studio": label_studio,
    "label studio, short": label_studio_short,
    "dota": dota,
    "rolabelimg": rolabelimg,
    "csv": table(
        "filename,width,height,class,xmin,ymin,xmax,ymax\n", "{}.png,80,60,{},{},{},{},{}".format
    ),
    "csv of a spreadsheet": table(
        "Line 2;;\n;;\nImage ID;Label;X;Y;W;H\n", '{};"{}";{},0;{},0;16;12\n;;;;;'.format
    ),
    "csv with no header": table("", "images/{0}.png,{2},{3},{4},{5},{1}".format),
    "csv of runs": table("ImageId_ClassId,EncodedPixels\n", runs),
    "csv with the image's size": table(
        "file,width,height,defect_class,x,y,w,h\n", "{},80,60,{},{},{},16,12".format
    ),
    "masks": masks_by_class,
    "masks in a folder for each image": lambda: masks_by_class("gt/{name}/p{n}/000.png"),
    "masks with numbers": lambda: masks_by_class("masks/{name}/p{n}_1.png"),
    "soft masks": lambda: masks_by_class(change=lambda marked: cv2.blur(marked, (3, 1))),
    "commas": lambda: yolo(spelling=lambda text: text.replace(" ", ",")),
    "decimal commas": lambda: yolo(spelling=lambda text: text.replace(" ", "\t").replace(".", ",")),
    "sixth column": lambda: yolo(spelling="{} 0.9".format),
    "prefixed": lambda: yolo("labels/3fa85f64-p{}.txt".format),
    "suffixed and padded": lambda: yolo("labels/p{:03}_gt.txt".format),
    "partly converted": lambda: (labelme(), yolo(parts=range(7))),
    "yaml with names only": lambda: (yolo(), put("data.yaml", "names: [dent, tear]")),
    "yaml with labels elsewhere": lambda: (
        yolo("ann/p{}.txt".format),
        put("data.yaml", "training: images"),
    ),
    "yaml with one subset of three": lambda: (
        yolo(),
        put("data.yaml", "train: gone\ntest: images"),
    ),
}


@pytest.mark.parametrize("from_windows", [False, True])
@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
def test_a_format_gives_the_boxes_that_were_written(write, from_windows):
    images()
    write()
    texts = (each for each in Path("data").rglob("*.*") if each.suffix != ".png")
    for file in texts if from_windows else ():
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert boxes_by_stem(read("data")) == RIGHT


def test_a_yaml_may_call_a_subset_by_another_name():
    for n in PARTS:
        subset = "train" if n < 9 else "valid"
        put(f"{subset}/images/p{n}.png", part(n))
        put(f"{subset}/labels/p{n}.txt", line(n))
    put("data.yaml", "train: train/images\nval: val/images\nnames: [dent, tear]")
    assert sum(sample.given_subset == "val" for sample in read("data").samples) == 3


def test_escaped_names_match_and_a_stray_label_beside_a_bare_image_is_refused():
    images("images/pièce {}.png")
    yolo(lambda n: f"labels/{quote(f'pièce {n}')}.txt")
    assert [len(each.boxes) for each in read("data").samples] == [1] * 12
    Path("data/labels", quote("pièce 3.txt")).rename("data/labels/third.txt")
    with pytest.raises(InputError, match=r"third.txt has no image, and .*pièce 3.png has no label"):
        read("data")
    Path("data/labels/third.txt").rename("data/labels/3.txt")
    put("images/other 3.png", surface(0))
    with pytest.raises(InputError, match=r"3.txt could describe"):
        read("data")


def test_xml_files_in_a_folder_for_each_class_are_joined():
    images()
    for n in PARTS:
        for label in ("dent", "tear"):
            put(f"labels/{label}/p{n}.xml", annotation((label, 1, 1, 9, 9)))
    assert boxes_by_stem(read("data"))["p3"] == [("dent", 0, 0, 9, 9), ("tear", 0, 0, 9, 9)]
    shutil.copytree("data/labels/dent", "data/labels/old")
    with pytest.raises(InputError, match=r"Both .* describe"):
        read("data")


def drawn(n):
    image = Image.fromarray(part(n)).convert("RGB")
    ImageDraw.Draw(image).rectangle(box(n), outline="red", width=2)
    return np.asarray(image)


def turned(n):
    return np.asarray(Image.fromarray(part(n)).rotate(10 + 7 * n, Image.BILINEAR, expand=True))


@pytest.mark.parametrize(
    ("path", "pixels"),
    [
        ("images/p{}.bmp", mask),
        ("images/p{}_GT.png", mask),
        ("masks/p{}.png", mask),
        ("images/p{}_bin.png", mask),
        ("train_batch{}.jpg", drawn),
        ("images/p{}_checked.jpg", drawn),
        ("zzz/p{}.jpg", drawn),
        ("runs/detect/batch{}.jpg", drawn),
        ("more/p{}.png", turned),
    ],
)
def test_what_is_no_sample_is_no_good_part(path, pixels):
    images()
    yolo()
    for n in PARTS:
        put(path.format(n), pixels(n))
    dataset = read("data")
    assert (len(dataset.samples), boxes_by_stem(dataset)) == (12, RIGHT)


@pytest.mark.parametrize("name", ["no_good", "No-Good_12", "no good parts", "non_ok", "not_ok_3"])
def test_a_name_that_denies_it_does_not_say_good(name):
    assert good_words([name]) == set()
    assert good_words(["no_12_good"]) == {"good"}


@pytest.mark.parametrize("path", ["images/p{}_b.png", "batch2/p{}.png"])
@pytest.mark.parametrize("pixels", [surface, lambda n: surface(50 + n)], ids=["twin", "other"])
def test_a_good_part_with_a_defective_ones_name_is_a_good_part(path, pixels):
    images()
    yolo()
    for n in PARTS:
        put(path.format(n), pixels(n))
    assert sum(not sample.boxes for sample in read("data").samples) == 12


def test_a_contests_sample_and_a_models_predictions_are_no_labels():
    images("train_images/p{}.png")
    FORMATS["csv of runs"]()
    put("test_images/t0.png", surface(90))
    put("sample_submission.csv", "ImageId,ClassId,EncodedPixels\nt0.png,0,1 4800")
    put("runs/detect/predict/labels/t0.txt", f"{line(0)} 0.26")
    assert boxes_by_stem(read("data")) == RIGHT


def test_a_straight_line_makes_a_box():
    images()
    shape = {"label": "tear", "points": [[10, 20], [50, 20]], "shape_type": "line"}
    put("images/p0.json", {"shapes": [shape]})
    assert boxes_by_stem(read("data"))["p0"] == [("tear", 10, 18, 50, 22)]


def test_mvtecs_layout_gets_a_split_that_trains_on_defects():
    for n in PARTS:
        put(f"test/{name(n)}/{n // 2}.png", part(n))
        put(f"ground_truth/{name(n)}/{n // 2}_mask.png", mask(n))
        put(f"train/good/{n}.png", surface(50 + n))
    found = fmsd_json("data", "data")
    assert (found["images"], found["boxes"], found["defect_free"]) == (24, 12, 12)


def test_a_mask_gives_a_box_for_each_region_and_a_class_for_each_value():
    images("p{}.jpg")
    for n in PARTS:
        marked = mask(n) // 255 * (n % 2 + 1)
        marked[55, 70] = marked[56, 71] = 1
        put(f"p{n}.png", marked)
    assert boxes_by_stem(read("data"))["p1"] == [("1", 70, 55, 72, 57), ("2", *box(1))]


def test_a_jpeg_may_lack_its_end_marker_but_nothing_more():
    put("p0.jpg", part(0))
    put("p0.txt", line(0))
    file, whole = Path("data/p0.jpg"), read("data").samples[0].picture.decode()
    content = file.read_bytes()
    file.write_bytes(content[:-2])
    assert (read("data").samples[0].picture.decode() == whole).all()
    file.write_bytes(content[:-40])
    with pytest.raises(InputError, match="truncated"):
        read("data").samples[0].picture.decode()


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: put("set.zip", "PK"), "set.zip is an archive. Unpack it"),
        (
            lambda: (images(), labelme(), yolo(), put("labels/p3.txt", "")),
            r"p3.png has boxes in .*p3.json",
        ),
        (lambda: (images(), masks_by_class(change=np.invert)), "Make the background black"),
        (
            lambda: (
                images(),
                table("file,x,y,w,h\n", lambda s, *_: f"{s.replace('p3', 'b_p3')},5,5,9,9")(),
            ),
            r"no b_p3, and .*p3.png has no row",
        ),
        (yolo, r"holds labels, such as .*p0.txt, but no image"),
        (
            lambda: (images(), put("gt/all.txt", "p0|3|4|9|9|dent")),
            r"all.txt, which starts with 'p0\|3",
        ),
        (
            lambda: (images(), yolo(), put("data.yaml", "names: {0: dent, 1: }")),
            "Class 1 has no name",
        ),
        (
            lambda: (images(), table("file,x,y,w,h\n", lambda s, *_: f"{s},.5,.5,.1,.1")()),
            "corner or the centre",
        ),
        (
            lambda: (images(), table("image,rle\n", lambda s, *_: f"{s},4790 20")()),
            "line 2: These runs do not fit",
        ),
    ],
)
def test_a_refusal_says_what_was_found(write, cause):
    write()
    assert re.search(cause, " ".join(fmsd("data", "data", status=2).stderr.split()))


def test_a_repeated_command_decodes_nothing(monkeypatch):
    images("images/p{}_0.png")
    for n in PARTS:
        put(f"masks/p{n}_0.png", mask(n))
        put(f"images/p{n}_1.png", turned(n))
    first = fmsd_json("data", "data")
    monkeypatch.setattr(Image.Image, "convert", None)
    monkeypatch.setattr(Image.Image, "tobytes", None)
    assert fmsd_json("data", "data") == first
