"""Everything that was dropped or repaired."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

NOT_THERE = "Listed images that are not there, ignored"


class Notes:
    """Places, by what was found there."""

    def __init__(self, root: Path | None = None) -> None:
        self._root = f"{root}/" if root else ""
        self.places: defaultdict[str, list[str]] = defaultdict(list)

    def blank(self) -> "Notes":
        """For a reading that may come to nothing."""
        return Notes(Path(self._root) if self._root else None)

    def take(self, others: "Notes") -> None:
        for kind, places in others.places.items():
            self.places[kind] += places

    def add(self, kind: str, place: object) -> None:
        self.places[kind].append(str(place).removeprefix(self._root))


def summary(places: Mapping[str, Sequence[str]], examples: int = 1) -> Iterable[str]:
    for kind, found in places.items():
        shown = [*found[:examples], *(["…"] if len(found) > examples else [])]
        yield f"{kind}: {len(found):,} ({'; '.join(shown)})"
