"""OK or NG for each image, with its boxes and a picture of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from ...results.analysis.trained import Trained
from ...results.analysis.warnings import learning_warnings
from ...results.metrics.thresholds import NO_AIM, Aim, Threshold
from ...results.store.files import remove
from ...results.store.outputs import check_output
from ...results.store.records import PixelRange
from ...results.store.workspace import Workspace
from ...search_spaces.errors import InputError
from ..data.dataset import Box
from ..data.drawing import annotated, encoded
from ..data.files import IMAGE_SUFFIXES, PREDICTION_SUFFIX, files_under
from ..data.images import Photo
from ..data.names import loosely
from ..data.parallel import MOST_THREADS, Track, each_in_parallel, threads_for_each
from ..data.paths import below_common_folder
from ..runtimes.pipeline import pipeline_of
from ..standalone import Detector
from .onnx_file import ExportedFile

OK, NG, UNREADABLE = "OK", "NG", "unreadable"
JSON_TABLE, CSV_TABLE = "predictions.json", "predictions.csv"
_TABLES = {JSON_TABLE: b'"notes":', CSV_TABLE: b"image,verdict,"}  # with what each starts with
_LONGEST_STEM = 60  # characters, of up to four of a file name's 255 bytes
_LONGEST_SIDE = 16_000  # pixels; JPEG and many viewers stop not far above


@dataclass(frozen=True, kw_only=True)
class Prediction:
    image: Path
    verdict: str
    size: tuple[int, int] | None = None  # upright, as the boxes are
    boxes: Sequence[tuple[Box, float]] = field(default_factory=list)  # with their confidence
    picture: Path | None = None
    cause: str | None = None


class PredictResult(NamedTuple):
    predictions: list[Prediction]
    classes: Sequence[str]
    threshold: Threshold | float  # the model's, or the user's own
    skipped: Counter[str]  # files that are no images, by their suffix
    warnings: Sequence[str]


class _Model(NamedTuple):
    detector: Detector
    threshold: Threshold
    pixel_range: PixelRange
    images_at_once: int
    warnings: Sequence[str]


def run_predict(
    source: Trained | Path,
    images: Sequence[Path],
    folder: Path,
    *,
    workspace: Workspace,
    threshold: float | None,
    aim: Aim,
    good: Sequence[str],
    draws: bool,
    device: str,
    track: Track,
) -> PredictResult:
    """It writes the pictures, and leaves the folder ready for the two tables."""
    if (aim != NO_AIM or good) and (threshold is not None or isinstance(source, Path)):
        option = aim.options[0] if aim.options else "--good"
        raise InputError(f"{option} goes with neither --conf nor an exported file's threshold.")
    for name, signature in _TABLES.items():
        check_output(folder / name, workspace=workspace, signature=signature)
    files, skipped = find_images(images)
    pictures = plan_pictures(files, folder)
    if isinstance(source, Path):
        file = ExportedFile.read(source)
        detector = file.detector(threads_for_each(len(pictures)), device)
        model = _Model(
            detector, file.card.threshold, file.card.pixel_range, MOST_THREADS, file.warnings
        )
    else:
        if threshold is None:
            source.check_learnt()
        model = _in_torch(source, aim, good, device, track)
    pipeline = model.detector.pipeline
    if threshold is not None:
        pipeline = replace(pipeline, threshold=threshold)
    detector = replace(model.detector, pipeline=pipeline)
    for name in _TABLES:  # An interruption must not leave old verdicts beside new pictures.
        remove(folder / name)

    def work(image: Path) -> Prediction:
        remove(pictures[image])  # An earlier one could show another verdict.
        return _predict(detector, model.pixel_range, image, pictures[image] if draws else None)

    found = list(each_in_parallel(work, list(pictures), "Detecting", track, model.images_at_once))
    used = model.threshold if threshold is None else threshold
    return PredictResult(found, pipeline.classes, used, skipped, model.warnings)


def _in_torch(trained: Trained, aim: Aim, good: Sequence[str], device: str, track: Track) -> _Model:
    # These import torch, which takes seconds and which an exported file does not need.
    from ..runtimes.torch import for_detector
    from .good_parts import GoodParts
    from .scoring import Scorer, fused_network

    warnings = learning_warnings([trained.run])
    network = fused_network(trained, device, warnings.append)
    scorer = Scorer.in_torch(trained, network)
    trained = GoodParts.of(trained, good, track).added_to(trained, scorer, track)
    pipeline = pipeline_of(
        trained.settings,
        trained.run.input,
        end2end=network.end2end,
        threshold=(threshold := trained.threshold(aim)).value,
        classes=trained.protocol.classes,
    )
    detector = Detector(for_detector(network), pipeline)
    return _Model(detector, threshold, trained.protocol.pixel_range, 1, warnings)


def find_images(sources: Sequence[Path]) -> tuple[list[Path], Counter[str]]:
    """And how many files of each other kind the folders hold. Earlier pictures are neither."""
    images: list[Path] = []
    skipped: Counter[str] = Counter()
    for source in sources:
        if not source.is_dir():
            images.append(source)
            continue
        files = files_under(source)
        found = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        if not found:
            raise InputError(f"There is no JPEG, PNG, BMP, TIFF or WebP image in {source}.")
        images += found
        skipped.update(
            f.suffix.lower() or f.name for f in files if f.suffix.lower() not in IMAGE_SUFFIXES
        )
    return images, skipped


def plan_pictures(images: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Where each image's picture goes: never among the images, or over another's picture."""
    real = folder.resolve()
    if any(image.resolve().is_relative_to(real) for image in images):
        raise InputError(f"{folder} holds some of the images. Choose another --output.")
    whole = [image.parent.resolve() / image.name for image in images]
    names = dict(zip(images, below_common_folder(whole), strict=True))
    taken: set[str] = set()
    pictures = {}
    for image, name in names.items():
        stem = str(name.with_name(name.stem[:_LONGEST_STEM]))
        options = chain([stem], (f"{stem}.{number}" for number in count(2)))
        free = next(option for option in options if loosely(option) not in taken)
        taken.add(loosely(free))
        pictures[image] = folder / f"{free}{PREDICTION_SUFFIX}"
    return pictures


def _predict(
    detector: Detector, scale: PixelRange, image: Path, picture: Path | None
) -> Prediction:
    """One image that cannot be read costs only itself, and is never called OK."""
    try:
        photo = Photo.inspect(image)
        if photo.frames > 1:
            raise InputError(f"{photo.path} has {photo.frames} frames. Save each as an image.")
        photo.check_fits(scale)
        pixels = photo.picture(scale).decode()
    except InputError as error:
        return Prediction(image=image, verdict=UNREADABLE, cause=str(error))
    rows, classes = detector(pixels).tolist(), detector.pipeline.classes
    boxes = [(Box(int(label), *corners), sure) for *corners, sure, label in rows]
    if picture:
        texts = [(box, f"{classes[box.label]} {sure:.2f}") for box, sure in boxes]
        drawn = annotated(pixels, reversed(texts), min(max(pixels.shape[:2]), _LONGEST_SIDE))
        picture.parent.mkdir(parents=True, exist_ok=True)
        picture.write_bytes(encoded(drawn, picture.suffix))  # Waiting for the disk would be slower.
    return Prediction(
        image=image,
        verdict=NG if boxes else OK,
        size=(photo.width, photo.height),
        boxes=boxes,
        picture=picture,
    )
