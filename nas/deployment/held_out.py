"""The images that a run was scored on, found again in its data by their content."""

from ...results.metrics.matching import Evaluation
from ...results.store.records import Protocol
from ...search_spaces.errors import InputError
from ..data.dataset import Dataset
from ..data.images import Picture
from ..data.load import read_dataset, unmoved
from ..data.parallel import Track


def training_data(protocol: Protocol, source: str | None, track: Track) -> Dataset:
    """From where it was, unless `source` says where it is now."""
    return read_dataset(source or unmoved(protocol.data_source), track, protocol.pixel_range)


def pictures_of(evaluation: Evaluation, dataset: Dataset) -> list[Picture]:
    known = {sample.picture.digest: sample.picture for sample in dataset.samples}
    if missing := sum(digest not in known for digest in evaluation.image_digests):
        raise InputError(
            f"{missing:,} of the {len(evaluation.image_digests):,} images that the run was scored "
            f"on are not in {dataset.source}. Name the data that it trained on with --data."
        )
    return [known[digest] for digest in evaluation.image_digests]
