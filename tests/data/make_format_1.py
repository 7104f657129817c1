"""Writes format-1.tar.xz: a workspace of release 0.1, with what that release printed for it.

Run it in an empty folder, with commit 82b9693 installed. The runs start from weights in which most
channels are zero. Those channels stay zero, so the files compress to a small archive.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import cv2
import numpy as np
import torch

from fmsd.nas import api

LIVE_EVERY = 8
TRAINING = ["--data", "spots", "--device", "cpu", "--set", "imgsz=64"]


def fmsd(*arguments):
    command = [sys.executable, "-m", "fmsd.cli", *arguments, "--format", "json"]
    return json.loads(subprocess.check_output(command))


def write_spots():
    rng = np.random.default_rng(0)
    Path("spots").mkdir()
    Path("spots/classes.txt").write_text("spot\n")
    for index in range(40):
        grey, size = np.full((64, 64), 60 + index, np.uint8), rng.integers(16, 32, 2)
        (left, top), (right, bottom) = (corner := rng.integers(64 - size)), corner + size
        grey[top:bottom, left:right] = 220
        cv2.imwrite(f"spots/{index}.png", grey)
        box = np.concatenate([corner + size / 2, size]) / 64
        Path(f"spots/{index}.txt").write_text("0 {} {} {} {}\n".format(*box))


def write_sparse_weights():
    weights = {}
    for name in ("yolo11n+lscd", "yolo11n"):
        weights |= api.build(name, classes=1).state_dict()
    for name, tensor in weights.items():
        is_output = name.startswith("model.23.") and name.split(".")[-2] in ("2", "box", "score")
        if tensor.ndim and "dfl" not in name and "running" not in name and "scales" not in name:
            if not is_output:
                tensor[torch.arange(len(tensor)) % LIVE_EVERY > 0] = 0
            if tensor.ndim > 1 and tensor.shape[1] >= LIVE_EVERY:
                tensor[:, torch.arange(tensor.shape[1]) % LIVE_EVERY > 0] = 0
    torch.save(weights, "sparse.pt")


write_spots()
write_sparse_weights()
Path("space.yaml").write_text("base: yolo11n\nstages: {p2: sr:learn}\nhead: [stock, lscd]\n")
long = [*TRAINING, "--set", "epochs=30", "--set", "lr0=0.01", "--weights", "sparse.pt"]
search = ["search", "--space", "space.yaml", "--no-papers", "--confirm", "2", "--min-fps", "1"]
fmsd(*search, *long)
fmsd("ablate", "yolo11n+sr:learn@p2", "--seeds", "2", *long)
printed = {"export": fmsd("export", "best", "--output", "model.onnx")}
printed["predict"] = fmsd("predict", "model.onnx", "spots/0.png", "--output", "checked")
printed["runs"], printed["pareto"] = fmsd("runs"), fmsd("pareto")
fmsd("bench", "--space", "head", "--imgsz", "64", "--threads", "1", "--output", "line.json")
printed["target"] = fmsd("pareto", "--target", "line.json")
best = printed["export"]["id"]
printed["child"] = fmsd("train", "yolo11n", *TRAINING, "--set", "epochs=1", "--weights", best)
fmsd(*search, *long)
Path("printed.json").write_text(json.dumps(printed))
shutil.rmtree("fmsd-runs/packs")
picked = [
    r["id"]
    for r in printed["runs"]["rows"]
    if r["architecture"] == printed["export"]["architecture"]
]
for weights in Path("fmsd-runs/runs").glob("*/weights.pt"):
    if weights.parent.name not in picked:
        weights.unlink()
with tarfile.open("format-1.tar.xz", "w:xz") as archive:
    for name in ("fmsd-runs", "spots", "sparse.pt", "space.yaml", "model.onnx", "line.json"):
        archive.add(name)
    archive.add("printed.json")
