"""OK or NG for each image, with its boxes and a picture of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from ...results.analysis.selection import Trained
from ...results.store.files import remove, write
from ...results.store.outputs import check_output
from ...results.store.workspace import Workspace
from ...search_spaces.errors import InputError
from ..data.dataset import Box
from ..data.drawing import annotated, encoded
from ..data.files import IMAGE_SUFFIXES, PREDICTION_SUFFIX, files_under
from ..data.images import Photo
from ..data.names import loosely
from ..data.parallel import Track
from ..data.paths import below_common_folder
from ..devices import Devices
from .model import DeployedModel
from .onnx_file import open_exported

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
    classes: tuple[str, ...]
    threshold: float
    skipped: Counter[str]  # files that are no images, by their suffix
    warnings: Sequence[str]


def run_predict(
    source: Trained | Path,
    images: Sequence[Path],
    folder: Path,
    *,
    workspace: Workspace,
    threshold: float | None,
    min_recall: float | None,
    device: str,
    track: Track,
) -> PredictResult:
    """It writes the pictures, and leaves the folder ready for the two tables."""
    if min_recall and (threshold is not None or isinstance(source, Path)):
        raise InputError("--min-recall goes with neither --conf nor an exported file's threshold.")
    for name, signature in _TABLES.items():
        check_output(folder / name, workspace=workspace, signature=signature)
    files, skipped = find_images(images)
    pictures = plan_pictures(files, folder)
    if isinstance(source, Path):
        if not source.is_file():
            raise InputError(f"There is no {source}. 'fmsd export' writes one.")
        # The usual ONNX Runtime has no GPU, so only a user's own choice asks for one.
        where = Devices.parse("cpu" if device.lower().strip() == "auto" else device).first
        model = open_exported(source.read_bytes(), source, where)
    else:
        if threshold is None:
            source.check_learnt()
        model = DeployedModel.of(source, device, min_recall)
    threshold = model.threshold.value if threshold is None else threshold
    for name in _TABLES:  # An interruption must not leave old verdicts beside new pictures.
        remove(folder / name)
    found = list(track(predict_all(model, threshold, pictures), "Detecting", len(pictures)))
    return PredictResult(found, model.classes, threshold, skipped, model.warnings)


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


def predict_all(
    model: DeployedModel, threshold: float, pictures: dict[Path, Path]
) -> Iterator[Prediction]:
    """One image that cannot be read costs only itself, and is never called OK."""
    predictor = model.predictor.above(threshold)
    for image, picture in pictures.items():
        try:
            photo = Photo.inspect(image)
            _check_judgeable(photo, model)
            pixels = photo.picture(model.pixel_range).decode()
        except InputError as error:
            remove(picture)  # An earlier one would show another verdict.
            yield Prediction(image=image, verdict=UNREADABLE, cause=str(error))
            continue
        rows = predictor(pixels).tolist()
        boxes = [(Box(int(label), *corners), sure) for *corners, sure, label in rows]
        texts = [(box, f"{model.classes[box.label]} {sure:.2f}") for box, sure in boxes]
        drawn = annotated(pixels, reversed(texts), min(max(pixels.shape[:2]), _LONGEST_SIDE))
        write(picture, encoded(drawn, picture.suffix))
        yield Prediction(
            image=image,
            verdict=NG if boxes else OK,
            size=(photo.width, photo.height),
            boxes=boxes,
            picture=picture,
        )


def _check_judgeable(photo: Photo, model: DeployedModel) -> None:
    if photo.frames > 1:
        raise InputError(f"{photo.path} has {photo.frames} frames. Save each as an image.")
    photo.check_fits(model.pixel_range)
