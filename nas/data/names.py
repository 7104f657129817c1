"""What the names of files and folders say."""

import re
from collections.abc import Iterable
from unicodedata import normalize
from urllib.parse import unquote

Words = tuple[str, ...]

# A hash is one word. Anything else is cut between letters and digits.
_WORD = re.compile(r"(?<![a-z0-9])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,}(?![a-z0-9])|\d+|[^\W\d_]+")
_GOOD = re.compile(
    r"good|ok|normal|free|clean|background|negatives?|templates?|no(n|ne)?_?defect\w*"
)
_NOT_GOOD = re.compile(r"(^|_)(not|non?_(good|ok))(_|$)")
MASK_WORD = r"masks?|gts?|ground[ _-]?truths?|seg(mentation[a-z]*)?"
IMAGE_FOLDERS = ("images", "jpegimages", "imgs", "img")
# What tools write beside a dataset. LabelMe makes a folder NAME_json for each image.
_OUTPUT_FOLDER = re.compile(
    rf"({MASK_WORD}|runs|plots?|vis|viz|visuali[sz](ed|ations?)|previews?|overlays?|drawn|"
    r"pred(ict(ed|ions?)?|s)?|rotat(ed|ions?)|aug(mented|mentations?)?)([ _-]images)?|.+_json"
)
_PLOT = re.compile(
    r"(train|val)_batch\d+\w*|labels(_correlogram)?|results|confusion_matrix\w*|\w+_curve"
)


def loosely(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return normalize("NFC", name).casefold()


def words_of(stem: str) -> Words:
    """What is left of a name that a tool has escaped, or padded with zeros."""
    words = _WORD.findall(loosely(unquote(stem)))
    return tuple((word.lstrip("0") or "0") if word.isdigit() else word for word in words)


def ends_of(words: Words) -> list[Words]:
    """The name without a prefix, or without a suffix. The longest come first."""
    return [end for n in range(len(words) - 1, 0, -1) for end in (words[-n:], words[:n])]


def good_words(names: Iterable[str]) -> set[str]:
    """Those in these names which say that an image has no defect."""
    words = {word for name in names for word in ("_".join(words_of(name)), *words_of(name))}
    return set() if any(map(_NOT_GOOD.search, words)) else set(filter(_GOOD.fullmatch, words))


def is_output(folders: Iterable[str], stem: str = "") -> bool:
    """Whether these are the names of a tool's previews, plots, predictions or copies."""
    return bool(_PLOT.fullmatch(stem)) or any(_OUTPUT_FOLDER.fullmatch(loosely(n)) for n in folders)
