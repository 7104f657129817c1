"""Pictures of images with their boxes, for people to look at."""

import io
import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import distribution
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from .dataset import Box, Dataset
from .files import PICTURE_SIGNATURE
from .images import Pixels

SHEET_COLUMNS, SHEET_ROWS, SHEET_TILE = 6, 6, 300
# Okabe and Ito's, which stay apart for colour-blind eyes.
_COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00", "#0072B2")
# The first that is installed: Noto Sans CJK, Microsoft YaHei, PingFang or WenQuanYi.
_CHINESE_FONTS = ("NotoSansCJK-Regular.ttc", "msyh.ttc", "PingFang.ttc", "wqy-microhei.ttc")
_CAPTION = 20


def annotated(
    pixels: Pixels, boxes: Iterable[tuple[Box, str]], size: int, *, line: int = 2
) -> Image.Image:
    """With each box and its text, and with the long side made `size` first."""
    image = Image.fromarray(pixels)
    zoom = size / max(image.size)
    image = image.resize((max(round(image.width * zoom), 1), max(round(image.height * zoom), 1)))
    line = max(round(max(image.size) / 400), line)
    draw = ImageDraw.Draw(image)
    placed = [
        (np.multiply(box[1:], zoom), _COLOURS[box.label % len(_COLOURS)], text)
        for box, text in boxes
    ]
    for corners, colour, _ in placed:
        outside = corners + np.array([-line, -line, line, line])
        draw.rectangle(outside.clip(0, np.subtract(image.size * 2, 1)).tolist(), None, colour, line)
    for (left, top, _, bottom), colour, text in placed:
        width, height = (tag := _tag(text, colour, line)).size
        x = max(min(left - line, image.width - width), 0)
        y = (
            top - line - height
            if top > line + height
            else min(bottom + line, image.height - height)
        )
        image.paste(tag, (round(x), round(y)))
    return image


@lru_cache(maxsize=2048)
def _tag(text: str, colour: str, line: int) -> Image.Image:
    """Drawing text takes longer than detecting a small image, and the same texts keep coming."""
    font = _font(5 * line + 1)
    tag = Image.new("RGB", (math.ceil(font.getlength(text)) + 2 * line, 7 * line), colour)
    ImageDraw.Draw(tag).text((line, 0), text, "black", font)
    return tag


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Images of each class, and defect-free ones, in turn."""
    kinds = [[s for s in dataset.samples if not s.boxes]] + [
        [s for s in dataset.samples if any(box.label == label for box in s.boxes)]
        for label in range(min(len(dataset.classes), SHEET_COLUMNS * SHEET_ROWS))
    ]
    in_turn = {s.key: s for s in chain(*zip_longest(*reversed(kinds))) if s}.values()
    shown = list(islice(in_turn, SHEET_COLUMNS * SHEET_ROWS))
    width, height = SHEET_TILE + 8, SHEET_TILE + _CAPTION + 8
    rows = math.ceil(len(shown) / SHEET_COLUMNS)
    sheet = Image.new("RGB", (SHEET_COLUMNS * width, rows * height), "white")
    for index, sample in enumerate(shown):
        left, top = index % SHEET_COLUMNS * width + 4, index // SHEET_COLUMNS * height + 4
        boxes = [(box, dataset.classes[box.label]) for box in sample.boxes]
        sheet.paste(annotated(sample.picture.decode(), boxes, SHEET_TILE), (left, top + _CAPTION))
        name = Path(sample.picture.name).name[-40:]
        ImageDraw.Draw(sheet).text((left, top + 3), name, "black", _font(12))
    return sheet


def encoded(image: Image.Image, suffix: str) -> bytes:
    if suffix.lower() == ".png":
        (text := PngImagePlugin.PngInfo()).add_text("Comment", PICTURE_SIGNATURE)
        image.save(buffer := io.BytesIO(), "PNG", pnginfo=text)
    else:
        image.save(buffer := io.BytesIO(), "JPEG", quality=88, comment=PICTURE_SIGNATURE)
    return buffer.getvalue()


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    for name in _CHINESE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    # Matplotlib brings this one. Its own search for fonts would take a second.
    brought = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(brought), size)
