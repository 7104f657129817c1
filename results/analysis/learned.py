"""Values that blocks learn in training, which tables report beside the scores."""

from collections.abc import Sequence
from statistics import fmean

from ...search_spaces.registry import learnable_values
from ..store.records import Learned, Run


def mean_learned(runs: Sequence[Run]) -> Learned:
    """Over finished runs of one candidate."""
    return {
        name: {slot: fmean(run.learned[name][slot] for run in runs) for slot in slots}
        for name, slots in (runs[0].learned if runs else {}).items()
    }


def learned_fields(learned: Learned) -> dict[str, dict[str, float]]:
    """For JSON. Every kind of value has its field, even where nothing learned it."""
    return {f"learned_{name}": dict(learned.get(name, {})) for name in learnable_values()}
