"""Datasets written out in each format, and what fmsd reads back."""

import json
from pathlib import Path
from xml.sax.saxutils import escape

import cv2
import numpy as np
from helpers import fmsd_json
from PIL import Image

from fmsd.nas.data.load import read_dataset

# Text that means something to HTML, scripts, spreadsheets, Rich or LaTeX. In the order of names.
ODD_CLASSES = ("</script><img src=x onerror=alert(1)>", "=1+1 '[bold]' \"$x_1$\"", "划痕, a.b\\")
ODD_NAME = "<b>steel & co"
SUBSETS = ["train"] * 14 + ["val"] * 3 + ["test"] * 3


def write_voc(dataset, folder):
    (folder / "IMAGES").mkdir(parents=True)
    (folder / "ANNOTATIONS").mkdir()
    for index, sample in enumerate(dataset.samples):
        Image.fromarray(sample.picture.decode()).save(folder / f"IMAGES/{index}.png")
        # VOC counts from 1.
        boxes = [(dataset.classes[b.label], b.left + 1, b.top + 1, *b[3:]) for b in sample.boxes]
        (folder / f"ANNOTATIONS/{index}.xml").write_text(annotation(*boxes), encoding="utf-8")
    return folder


def annotation(*boxes, size=None):
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
    objects = "".join(
        f"\n<object><name>{escape(name)}</name><difficult>1</difficult><bndbox><xmin>{x1:g}</xmin>"
        f"<ymin>{y1:g}</ymin><xmax>{x2:g}</xmax><ymax>{y2:g}</ymax></bndbox></object>"
        for name, x1, y1, x2, y2 in boxes
    )
    return f"<annotation><filename>wrong</filename>{stated}{objects}</annotation>"


def write_yolo(dataset, folder, subsets):
    """`sides` names the folder of each sample in turn."""
    for index, (sample, subset) in enumerate(zip(dataset.samples, subsets, strict=True)):
        for kind in ("images", "labels"):
            (folder / kind / subset).mkdir(parents=True, exist_ok=True)
        Image.fromarray(sample.picture.decode()).save(folder / f"images/{subset}/{index}.png")
        width, height = sample.picture.width, sample.picture.height
        lines = [
            f"{box.label} {(box.left + box.right) / 2 / width:.6f} "
            f"{(box.top + box.bottom) / 2 / height:.6f} "
            f"{box.width / width:.6f} {box.height / height:.6f}\n"
            for box in sample.boxes
        ]
        (folder / f"labels/{subset}/{index}.txt").write_text("".join(lines))
    lists = "".join(f"{subset}: images/{subset}\n" for subset in sorted(set(subsets)))
    (folder / "data.yaml").write_text(f"{lists}names: {json.dumps(dataset.classes)}\n")
    return folder


def write_coco(dataset, folder, subsets):
    """As the original lies: annotations/instances_val2017.json, and val2017/."""
    (folder / "annotations").mkdir(parents=True)
    for subset in set(subsets):
        (folder / f"{subset}2017").mkdir()
        own = {i: sample for i, sample in enumerate(dataset.samples) if subsets[i] == subset}
        for index, sample in own.items():
            Image.fromarray(sample.picture.decode()).save(folder / f"{subset}2017/{index}.png")
        content = {
            "images": [
                {
                    "id": i,
                    "file_name": f"{i}.png",
                    "width": s.picture.width,
                    "height": s.picture.height,
                }
                for i, s in own.items()
            ],
            "categories": [
                {"id": 3 * i + 1, "name": name} for i, name in enumerate(dataset.classes)
            ],
            "annotations": [
                {
                    "image_id": i,
                    "category_id": 3 * b.label + 1,
                    "bbox": [*b[1:3], b.width, b.height],
                }
                for i, sample in own.items()
                for b in sample.boxes
            ],
        }
        (folder / f"annotations/instances_{subset}2017.json").write_text(
            json.dumps(content, indent=1)
        )
    return folder


def write_spots(folder, *, images=40, seed=0, suffix=".png", pixels=lambda grey: grey, quality=95):
    """Grey images with one bright box each, which a network learns in seconds."""
    folder, rng = Path(folder), np.random.default_rng(seed)
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    (folder / "classes.txt").write_text("spot\n")
    for index in range(images):
        grey, size = rng.normal(100, 5, (64, 64)).astype(np.uint8), rng.integers(16, 32, 2)
        (left, top), (right, bottom) = (corner := rng.integers(64 - size)), corner + size
        grey[top:bottom, left:right] = 220
        options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
        cv2.imwrite(f"{folder}/images/{index}{suffix}", pixels(grey), options)
        box = np.concatenate([corner + size / 2, size]) / 64
        (folder / f"labels/{index}.txt").write_text("0 {} {} {} {}\n".format(*box))
    return folder


def times(gain):
    return lambda grey: grey.astype(np.uint16) * gain


def read(path):
    return read_dataset(str(path))


def boxes_by_stem(dataset):
    """With each box's class by its name."""
    return {
        Path(sample.picture.name).stem: sorted(
            (dataset.classes[b.label], *b[1:]) for b in sample.boxes
        )
        for sample in dataset.samples
    }


def sizes(*arguments):
    return [len(images) for images in fmsd_json("data", *arguments)["splits"].values()]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), encoding="utf-8")


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
