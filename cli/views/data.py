"""What was read in a dataset."""

from collections.abc import Iterator

from ...nas.data.dataset import Dataset
from ...nas.data.notes import summary
from ...nas.data.splits.choose import unscored_classes
from ...nas.data.summary import DataSummary
from ...results.store.records import Split, Subset
from ..render.table import Column, Table, decimals
from ..render.words import count, listed

EXAMPLES = 3


def data_notes(dataset: Dataset, split: Split, examples: int = 1) -> Iterator[str]:
    yield from summary(dataset.repairs, examples)
    yield from split.story
    yield from summary(split.leaks, examples)
    yield from unscored_classes(dataset, split)


def data_table(found: DataSummary) -> Table:
    dataset, split, samples = found.dataset, found.split, found.samples
    boxes = {subset: dataset.boxes_per_class(samples[subset]) for subset in Subset}
    totals, image_sizes = dataset.boxes_per_class(dataset.samples), found.image_sizes()
    frames = " to ".join(f"{width}×{height}" for width, height in found.frame_sizes())
    subsets = " / ".join(f"{len(samples[subset]):,} {subset}" for subset in Subset)
    notes = list(data_notes(dataset, split, EXAMPLES))
    picks = listed(f"{size} px for {recipe}" for recipe, size in image_sizes.items())
    return Table(
        title=f"{dataset.name}: {count(len(dataset.samples), 'image')} ({subsets})",
        caption=[f"{dataset.format}; {frames} pixels; {found.defect_free:,} defect-free."],
        columns=[
            Column("class", "class"),
            Column("boxes", "boxes", decimals(0)),
            *(Column(subset, f"in {subset}", decimals(0)) for subset in Subset),
            Column("_sizes", "short side, px", lambda sizes: " /".join(f"{s:4.0f}" for s in sizes)),
        ],
        rows=[
            {
                "class": name,
                "boxes": totals[name],
                **{subset: boxes[subset][name] for subset in Subset},
                "short_side": sizes,
                "_sizes": sizes.values(),
            }
            for name, sizes in found.short_sides().items()
        ],
        notes=[
            f"Short sides are at 10%, 50% and 90% of the boxes. They make the image size {picks}.",
            *notes,
        ],
        facts={
            "notes": notes,
            "format": dataset.format,
            "images": len(dataset.samples),
            "defect_free": found.defect_free,
            "boxes": sum(totals.values()),
            "classes": totals,
            "imgsz": image_sizes,
            "repairs": dataset.repairs,
            "leaks": split.leaks,
            "splits": {
                subset: sorted(s.picture.name for s in samples[subset]) for subset in Subset
            },
        },
    )
