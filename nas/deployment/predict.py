"""OK or NG for each image, with its boxes and a picture of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os.path import commonpath
from pathlib import Path

from ...results.storage import write
from ...search_spaces.errors import InputError
from ..data.dataset import Box
from ..data.drawing import annotated, encoded
from ..data.files import IMAGE_SUFFIXES, files_under
from ..data.images import Photo
from .runner import Runner

OK, NG, UNREADABLE = "OK", "NG", "unreadable"


@dataclass(frozen=True, kw_only=True)
class Prediction:
    image: Path
    verdict: str
    size: tuple[int, int] | None = None  # upright, as the boxes are
    boxes: Sequence[tuple[Box, float]] = field(default_factory=list)  # with their confidence
    picture: Path | None = None
    cause: str | None = None


def plan_pictures(sources: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Each image, and where its picture goes. Never over an image, or over another's picture."""
    images: dict[Path, None] = {}
    for source in sources:
        found = files_under(source, IMAGE_SUFFIXES) if source.is_dir() else [source]
        if not found:
            raise InputError(f"There is no image in {source}.")
        images |= dict.fromkeys(found)
    real = folder.resolve()
    if any(image.resolve().is_relative_to(real) for image in images):
        raise InputError(f"{folder} holds some of the images. Choose another --output.")
    whole = {image: image.parent.resolve() / image.name for image in images}
    root = commonpath([each.parent for each in whole.values()])
    names = {image: each.relative_to(root) for image, each in whole.items()}
    stems = Counter(str(name.with_suffix("")).casefold() for name in names.values())
    return {
        image: folder / name.with_name(f"{name.stem if is_alone else name.name}.boxes.jpg")
        for image, name in names.items()
        for is_alone in [stems[str(name.with_suffix("")).casefold()] == 1]
    }


def predict_all(
    runner: Runner, threshold: float, pictures: dict[Path, Path]
) -> Iterator[Prediction]:
    """One image that cannot be read costs only itself, and is never called OK."""
    for image, picture in pictures.items():
        try:
            photo = Photo.inspect(image)
            pixels = photo.picture(runner.white_levels).decode()
        except InputError as error:
            yield Prediction(image=image, verdict=UNREADABLE, cause=str(error))
            continue
        rows = runner.detect(pixels, threshold).tolist()
        boxes = [(Box(int(label), *corners), sure) for *corners, sure, label in rows]
        texts = [(box, f"{runner.classes[box.label]} {sure:.2f}") for box, sure in boxes]
        write(picture, encoded(annotated(pixels, reversed(texts)), picture.suffix))
        yield Prediction(
            image=image,
            verdict=NG if boxes else OK,
            size=(photo.width, photo.height),
            boxes=boxes,
            picture=picture,
        )
