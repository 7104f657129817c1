"""The images that a run was scored on, found again in its data by their content."""

from collections.abc import Sequence
from pathlib import Path

from ...results.metrics.matching import Evaluation
from ...results.store.records import Protocol
from ...search_spaces.errors import InputError
from ..data.dataset import Box, Dataset, Sample
from ..data.good import with_good
from ..data.load import read_dataset, unmoved
from ..data.parallel import Track


def training_data(
    protocol: Protocol, source: str | None, good: Sequence[str], track: Track
) -> Dataset:
    """From where it was, unless `source` and `good` say where it is now."""
    dataset = read_dataset(source or unmoved(protocol.data_source), track, protocol.pixel_range)
    still_there = [folder for folder in protocol.good_sources if Path(folder).is_dir()]
    return with_good(dataset, [*still_there, *good], track)


def samples_of(evaluation: Evaluation, dataset: Dataset) -> list[Sample]:
    """With the labels that they had then."""
    known = {sample.picture.digest: sample.picture for sample in dataset.samples}
    if missing := sum(digest not in known for digest in evaluation.image_digests):
        raise InputError(
            f"{missing:,} of the {len(evaluation.image_digests):,} images that the run was scored "
            f"on are not in {dataset.source}. Name the data that it trained on with --data, and "
            "its good parts with --good."
        )
    boxes: list[list[Box]] = [[] for _ in evaluation.image_digests]
    truths = evaluation.truth_image, evaluation.truth_label.tolist(), evaluation.truth_box.tolist()
    for image, label, corners in zip(*truths, strict=True):
        boxes[image].append(Box(label, *corners))
    pairs = zip(evaluation.image_digests, boxes, strict=True)
    return [Sample(known[digest], tuple(own)) for digest, own in pairs]
