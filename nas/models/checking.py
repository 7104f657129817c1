"""What is refused before any training starts."""

from collections.abc import Sequence

from ...search_spaces.bases import base_of
from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import is_model_file, model_file
from ...search_spaces.registry import revisions
from ...search_spaces.settings import LOSS_SETTINGS
from ...search_spaces.space import Space
from .detector import Detector, graph_of
from .from_file import absent_places
from .modules import is_family_head


def try_building(candidates: Sequence[Candidate]) -> None:
    """Each network that holds anything of a user's is built once."""
    for network in dict.fromkeys(each.check().network for each in candidates):
        if network.revisions(revisions()):
            Detector(network, classes=1)
    for candidate in (each for each in candidates if base_of(each.base).is_file):
        head = graph_of(candidate).nodes[-1]
        if is_family_head(head.module) and not head.component:
            for key in candidate.settings.keys() & LOSS_SETTINGS:
                raise InputError(
                    f"{candidate.base} has a loss of its own, so {key} changes nothing."
                )
    names: dict[str, str] = {}
    for name in filter(is_model_file, (each.base for each in candidates)):
        if (twin := names.setdefault(model_file(name).revision, name)) != name:
            raise InputError(f"{twin} and {name} hold the same network. Keep one.")


def fitted_to_files(space: Space) -> Space:
    """Its choices then apply only where its model files have a place for them."""
    return space.lacking({b: absent_places(b) for b in space.bases if base_of(b).is_file})
