"""Finding files as people leave them: moved, renamed in another case, and among litter."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import compress, takewhile
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from ...results.store.outputs import is_signed
from ...results.store.records import Subset
from ...results.store.workspace import is_workspace
from ...search_spaces.errors import InputError
from .names import Words, good_words, loosely, words_of

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")
PICTURE_SIGNATURE = b"Drawn by fmsd"  # in the header of every picture that fmsd writes
PREDICTION_SUFFIX = ".boxes.jpg"
_LITTER = {"__macosx", "@eadir", "#recycle", "$recycle.bin", "system volume information"}
SUBSET_WORDS = {
    Subset.TRAIN: ("train", "training", "trainval"),
    Subset.VAL: ("val", "valid", "validation"),
    Subset.TEST: ("test", "testing"),
}


def files_under(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """At any depth and through links, but not hidden files, litter or what fmsd wrote itself."""
    wanted = (path for path in _walk(folder) if not suffixes or path.suffix.lower() in suffixes)
    return sorted((path for path in wanted if not _is_drawn(path)), key=lambda path: path.parts)


def _is_drawn(path: Path) -> bool:
    """A picture of defects has no label file, and would pass for a good part."""
    if path.name.endswith(PREDICTION_SUFFIX):
        return True
    with suppress(OSError):  # Whoever reads the image reports this.
        return path.suffix.lower() in (".jpg", ".jpeg", ".png") and is_signed(
            path, PICTURE_SIGNATURE
        )
    return False


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above) or is_workspace(folder):
        return
    with os.scandir(folder) as entries:
        kept = [e for e in entries if not e.name.startswith(".") and e.name.lower() not in _LITTER]
    for entry in kept:
        path = folder / entry.name
        yield from _walk(path, (*above, real)) if entry.is_dir() else [path]


def subset_of_folder(folders: Iterable[str]) -> Subset | None:
    """By the first that is called `train`, `val2017` or `obj_test_data`, say."""
    return _subset(r"(obj_)?({})(\d{{4}}|_data|[_-]?set|[_-]images)?", folders)


def subset_of_file(file: Path) -> Subset | None:
    """By a word in its name, as in `instances_val2017.json`."""
    return _subset(r"({})(\d{{4}})?", re.split(r"[\W_]+", file.stem))


def _subset(pattern: str, names: Iterable[str]) -> Subset | None:
    for name in names:
        for subset, words in SUBSET_WORDS.items():
            if re.fullmatch(pattern.format("|".join(words)), name.lower()):
                return subset
    return None


def parts_of(written: str) -> tuple[str, ...]:
    """Of a path from any system, without its drive."""
    path = PureWindowsPath(written)
    return path.parts[bool(path.anchor) :]


def existing(root: Path, written: str) -> Path | None:
    """What this path leads to from the root, with either slash and in any case."""
    # Links stay unresolved: labels lie beside a link, not beside its target.
    path = Path(os.path.normpath(root / os.path.expanduser(written.replace("\\", "/"))))  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110  (Path's raises on a name that is too long)
        return path
    if path.parent != path and (parent := existing(path.parent, "")):
        with suppress(OSError):
            return next(
                (p for p in parent.iterdir() if loosely(p.name) == loosely(path.name)), None
            )
    return None


def own_copy(path: Path, root: Path) -> Path | None:
    """In a folder that was copied, what a path into the original now means."""
    if path.is_relative_to(root):
        return None
    ends = (root.joinpath(*path.parts[start:]) for start in range(1, len(path.parts) - 1))
    return next(filter(Path.exists, ends), None)


class Images:
    """The images under a folder, to be found by paths that were written somewhere else."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folders_of = cache(self._folders_below_root)
        self._subset_in = cache(lambda folder: subset_of_folder(self._folders_of(folder)))

    @cached_property
    def files(self) -> list[Path]:
        """Of every kind."""
        return files_under(self.root)

    @cached_property
    def all(self) -> list[Path]:
        return self.ending_in(*IMAGE_SUFFIXES)

    def ending_in(self, *suffixes: str) -> list[Path]:
        return list(compress(self.files, (each in suffixes for each in self._suffixes)))

    @cached_property
    def _suffixes(self) -> list[str]:
        return [file.suffix.lower() for file in self.files]

    def leave_out(self, files: Collection[Path]) -> None:
        """Call this before any is looked for."""
        self.all = [image for image in self.all if image not in files]

    def find(self, written: str, roots: Sequence[Path], subset: Subset | None) -> Path | None:
        """Where the path leads, or else the image of that name whose folders match it best."""
        for root in roots:
            if os.path.isfile(path := root / written.replace("\\", "/")):  # noqa: PTH113
                path = Path(os.path.normpath(path))
                return own_copy(path, self.root) or path
        *folders, name = map(loosely, parts_of(written) or [""])
        namesakes = self._by_name.get(name) or self._by_name.get(unquote(name))
        namesakes = namesakes or self._by_words.get(_plain_words(name), [])
        if folders and folders[-1] in self._folder_names:  # it is missing, not moved
            namesakes = [each for each in namesakes if loosely(each.parent.name) == folders[-1]]

        def fit(image: Path) -> tuple[int, bool, bool]:
            own = [loosely(part) for part in reversed(image.parent.parts)]
            shared = shared_start(own, folders[::-1])
            return shared, self.subset_of(image) == subset, image.is_relative_to(roots[0])

        best = the_best({each: fit(each) for each in namesakes})
        if len(best) > 1:
            raise InputError(f"'{written}' could be {best[0]} or {best[1]}. Write its folder too.")
        is_of_other_subset = best and subset and self.subset_of(best[0]) not in (subset, None)
        return best[0] if best and not (is_of_other_subset and subset in self._subsets) else None

    def subset_of(self, file: Path) -> Subset | None:
        return self._subset_in(file.parent)

    def folders_of(self, file: Path) -> tuple[str, ...]:
        return self._folders_of(file.parent)

    def is_called_good(self, image: Path) -> bool:
        """A word that all the images have says nothing."""
        return bool(self._good_words(image) - self._shared_good_words)

    def own_folders(self, image: Path) -> tuple[str, ...]:
        """Without those that hold all the images."""
        return self.folders_of(image)[self._shared_folders :]

    def _good_words(self, image: Path) -> set[str]:
        return good_words([*self.folders_of(image), image.stem])

    @cached_property
    def _shared_good_words(self) -> set[str]:
        shared = self._good_words(self.all[0]) if self.all else set()
        return {word for word in shared if all(word in self._good_words(each) for each in self.all)}

    @cached_property
    def _shared_folders(self) -> int:
        folders = set(map(self.folders_of, self.ending_in(*IMAGE_SUFFIXES)))
        return shared_start(min(folders), max(folders)) if folders else 0

    def _folders_below_root(self, folder: Path) -> tuple[str, ...]:
        return folder.relative_to(self.root).parts if folder.is_relative_to(self.root) else ()

    @cached_property
    def _by_words(self) -> dict[Words, list[Path]]:
        found = defaultdict(list)
        for image in self.all:
            found[_plain_words(image.name)].append(image)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for image in self.all:
            found[loosely(image.name)].append(image)
        return found

    @cached_property
    def _folder_names(self) -> set[str]:
        return {loosely(image.parent.name) for image in self.all}

    @cached_property
    def _subsets(self) -> set[Subset | None]:
        return set(map(self.subset_of, self.all))


def _plain_words(name: str) -> Words:
    """Without an image's suffix, and without the hash that Label Studio puts before an upload."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    return words_of(
        re.sub(r"^[0-9a-f]{8}-", "", stem if suffix.lower() in IMAGE_SUFFIXES else name)
    )


def the_best(fits: dict[Path, tuple[int, ...]]) -> list[Path]:
    most = max(fits.values(), default=())
    return [path for path, fit in fits.items() if fit == most]


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, first, second))))
