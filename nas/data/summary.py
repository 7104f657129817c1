"""What `fmsd data` finds in a dataset, and the files that it can write about it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ...results.store.files import write
from ...results.store.outputs import check_output
from ...results.store.records import SYNTHETIC, Split, Subset
from ...results.store.workspace import Workspace, is_workspace
from ...search_spaces.recipe import CPU_RECIPE, GPU_RECIPE, Recipe
from .dataset import Dataset, Sample
from .drawing import contact_sheet, encoded
from .files import PICTURE_SIGNATURE
from .good import with_good
from .load import read_dataset
from .memo import remembering
from .parallel import Track
from .splits.known_images import KnownImages
from .splits.split_file import SPLIT_SIGNATURE, as_split_file

PERCENTILES = (10, 50, 90)


@dataclass(frozen=True)
class DataSummary:
    dataset: Dataset
    split: Split

    @cached_property
    def samples(self) -> dict[Subset, list[Sample]]:
        return {subset: self.dataset.on(self.split, subset) for subset in Subset}

    @property
    def defect_free(self) -> int:
        return sum(not sample.boxes for sample in self.dataset.samples)

    def short_sides(self) -> dict[str, dict[str, float]]:
        """Of each class's boxes, at some percentiles."""
        sides = defaultdict(list)
        for box in (box for sample in self.dataset.samples for box in sample.boxes):
            sides[box.label].append(min(box.width, box.height))
        return {
            name: {f"p{p}": float(np.percentile(sides[label], p)) for p in PERCENTILES}
            for label, name in enumerate(self.dataset.classes)
        }

    def image_sizes(self) -> dict[str, int]:
        """What each of the default recipes would pick."""
        data = self.dataset.profile(self.split)
        return {name: Recipe.load(name).resolve(data).imgsz for name in (CPU_RECIPE, GPU_RECIPE)}

    def frame_sizes(self) -> list[tuple[int, int]]:
        """The widths and heights of the smallest and the largest image."""
        sizes = sorted(
            {(s.picture.width, s.picture.height) for s in self.dataset.samples}, key=np.prod
        )
        return list(dict.fromkeys([sizes[0], sizes[-1]]))


def summarise_data(
    source: str,
    workspace: Workspace,
    *,
    good: Sequence[str],
    split_file: str | None,
    group_by: str | None,
    saved_split: Path | None,
    sheet: Path | None,
    track: Track,
    wrote: Callable[[Path], None],
) -> DataSummary:
    if saved_split:
        inputs = [Path(split_file)] if split_file else []
        check_output(saved_split, workspace=workspace, inputs=inputs, signature=SPLIT_SIGNATURE)
    if sheet:
        check_output(
            sheet, (".jpg", ".jpeg", ".png"), workspace=workspace, signature=PICTURE_SIGNATURE
        )
    data = Path(source).expanduser().resolve()
    is_in_data = workspace.root.resolve().is_relative_to(data if data.is_dir() else data.parent)
    saves = source != SYNTHETIC and (is_workspace(workspace.root) or not is_in_data)
    with remembering(workspace.memo, saves=saves):
        dataset = with_good(read_dataset(source, track), good, track)
        if saved_split and dataset.folder in saved_split.resolve().parents:
            check_output(saved_split, [".csv"])  # Any other file could be read as labels.
        if sheet:  # It comes before the split, as it may show why there can be none.
            write(sheet, encoded(contact_sheet(dataset), sheet.suffix))
            wrote(sheet)
        known = KnownImages(workspace, track)
        split = known.choose_split(dataset, file=split_file, group_by=group_by)
    if saved_split:
        write(saved_split, as_split_file(dataset.samples, split))
        wrote(saved_split)
    return DataSummary(dataset, split)
