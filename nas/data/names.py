"""What the names of files and folders say."""

import re
from collections.abc import Iterable
from unicodedata import normalize
from urllib.parse import unquote

Words = tuple[str, ...]

# A hash is one word. Anything else is cut between letters and digits.
_WORD = re.compile(r"(?<![a-z0-9])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,}(?![a-z0-9])|\d+|[^\W\d_]+")
_GOOD = re.compile(
    r"good|ok|normal|free|clean|pass(ed)?|background|negatives?|templates?|no(n|ne)?_?defect\w*"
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


def is_called_good(names: Iterable[str]) -> bool:
    """Whether one of these says that its images have no defect."""
    words = [word for name in names for word in ("_".join(words_of(name)), *words_of(name))]
    return any(map(_GOOD.fullmatch, words)) and not {"not", "no_good"} & set(words)
