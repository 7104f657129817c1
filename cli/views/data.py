"""What was read in a dataset."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...nas.data.dataset import Box, Dataset, small_defect
from ...nas.data.notes import summary
from ...nas.data.split import unscored_classes
from ...results.records import Side, Split
from ...search_spaces.recipe import CPU_RECIPE, GPU_RECIPE, Recipe
from .table import Column, Table, decimals
from .words import count, listed

EXAMPLES = 3
_PERCENTILES = (10, 50, 90)


def data_notes(dataset: Dataset, split: Split, examples: int = 1) -> Iterator[str]:
    yield from summary(dataset.repairs, examples)
    yield from split.story
    yield from summary(split.leaks, examples)
    yield from unscored_classes(dataset, split)


def data_table(dataset: Dataset, split: Split) -> Table:
    samples = {side: dataset.on(split, side) for side in Side}
    boxes = {side: dataset.boxes_per_class(samples[side]) for side in Side}
    totals, image_sizes = dataset.boxes_per_class(dataset.samples), _image_sizes(dataset, split)
    by_label: list[list[Box]] = [[] for _ in dataset.classes]
    for box in (box for sample in dataset.samples for box in sample.boxes):
        by_label[box.label].append(box)
    sides = " / ".join(f"{len(samples[side]):,} {side}" for side in Side)
    defect_free = sum(not sample.boxes for sample in dataset.samples)
    notes = list(data_notes(dataset, split, EXAMPLES))
    picks = listed(f"{size} px for {recipe}" for recipe, size in image_sizes.items())
    return Table(
        title=f"{dataset.name}: {count(len(dataset.samples), 'image')} ({sides})",
        caption=[f"{dataset.format}; {_pixels(dataset)}; {defect_free:,} defect-free."],
        columns=[
            Column("class", "class"),
            Column("boxes", "boxes", decimals(0)),
            *(Column(side, f"in {side}", decimals(0)) for side in Side),
            Column("_sizes", "short side, px", lambda sizes: " /".join(f"{s:4.0f}" for s in sizes)),
        ],
        rows=[
            {
                "class": name,
                "boxes": totals[name],
                **{side: boxes[side][name] for side in Side},
                "short_side": (sizes := _short_sides(own)),
                "_sizes": sizes.values(),
            }
            for name, own in zip(dataset.classes, by_label, strict=True)
        ],
        notes=[
            f"Short sides are at 10%, 50% and 90% of the boxes. They make the image size {picks}.",
            *notes,
        ],
        facts={
            "notes": notes,
            "format": dataset.format,
            "images": len(dataset.samples),
            "defect_free": defect_free,
            "boxes": sum(totals.values()),
            "classes": totals,
            "imgsz": image_sizes,
            "repairs": dataset.repairs,
            "leaks": split.leaks,
            "splits": {side: sorted(s.picture.name for s in samples[side]) for side in Side},
        },
    )


def _image_sizes(dataset: Dataset, split: Split) -> dict[str, int]:
    training = dataset.on(split, Side.TRAIN)
    small, images = small_defect(training), len(training)
    return {
        name: Recipe.load(name).resolve(small_defect=small, training_images=images).imgsz
        for name in (CPU_RECIPE, GPU_RECIPE)
    }


def _short_sides(boxes: Sequence[Box]) -> dict[str, float]:
    sides = [min(box.width, box.height) for box in boxes]
    return {f"p{p}": float(np.percentile(sides, p)) for p in _PERCENTILES}


def _pixels(dataset: Dataset) -> str:
    sizes = sorted({(s.picture.width, s.picture.height) for s in dataset.samples}, key=np.prod)
    return " to ".join(f"{w}×{h}" for w, h in dict.fromkeys([sizes[0], sizes[-1]])) + " pixels"
