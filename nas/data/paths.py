"""Paths that may lie on several of Windows' drives, where `commonpath` raises."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import TypeVar

AnyPath = TypeVar("AnyPath", bound=PurePath)


def common_folder(files: Sequence[AnyPath]) -> AnyPath | None:
    kind, folders = type(files[0]), {file.parent for file in files}
    levels = zip(*(folder.parts for folder in folders), strict=False)
    shared = [names[0] for names in takewhile(lambda names: len({*map(kind, names)}) == 1, levels)]
    return kind(*shared) if shared or not any(each.anchor for each in folders) else None


def below_common_folder(files: Sequence[AnyPath]) -> list[AnyPath]:
    """Relative paths. If the files share no folder, each drive or share becomes one."""
    if root := common_folder(files):
        return [file.relative_to(root) for file in files]
    return [
        re.sub(r"\W+", "-", file.drive).strip("-") / file.relative_to(file.anchor) for file in files
    ]
