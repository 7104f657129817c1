"""Where a rebuilt table's data and recipe differ from the paper's."""

from ...search_spaces.grid_file import Source
from ...search_spaces.recipe import Recipe
from ..store.records import COCO, Protocol
from .tables import DATASETS, NEU_DET, PAPERS, PRETRAINED, dataset_of, is_neu_det

_HEADLINE_SETTINGS = ("imgsz", "epochs", "optimizer", "batch")


def departures(source: Source, protocol: Protocol) -> list[str]:
    datasets = dict.fromkeys(dataset_of(source.paper, table) for table in source.tables)
    return [*(_of_data(source, each, protocol) for each in datasets), _of_recipe(source, protocol)]


def _of_data(source: Source, dataset: str, protocol: Protocol) -> str:
    if dataset == NEU_DET and is_neu_det(protocol.classes):
        return f"{PAPERS[source.paper]} used NEU-DET too, with a split of its own."
    return f"{PAPERS[source.paper]} used {DATASETS[dataset]}, not {protocol.data_name}."


def _of_recipe(source: Source, protocol: Protocol) -> str:
    theirs, ours = dict(Recipe.load(source.recipe)), dict(protocol.settings)
    changed = [name for name in ours if ours[name] != theirs[name]]
    # A few changes are all worth naming; of many, the headline ones are.
    named = changed if len(changed) <= 4 else [n for n in _HEADLINE_SETTINGS if n in changed]
    differences = [f"{name} {ours[name]}, not {theirs[name]}" for name in named]
    if len(changed) > len(named):
        differences.append(f"{len(changed) - len(named)} other settings")
    if start := _of_weights(source.paper, protocol):
        differences.append(start)
    if not differences:
        return f"The recipe is {PAPERS[source.paper]}'s."
    return f"The recipe differs from {PAPERS[source.paper]}'s: {'; '.join(differences)}."


def start_unlike_the_paper(protocol: Protocol) -> str | None:
    """Where the recipe is a paper's, and the weights are not."""
    paper = next((p for p in PAPERS if protocol.recipe_name.split()[0] == f"{p}-paper"), None)
    if paper and (start := _of_weights(paper, protocol)):
        fix = " --weights coco would match it." if paper in PRETRAINED else ""
        return f"Unlike {PAPERS[paper]}, this starts {start}.{fix}"
    return None


def _of_weights(paper: str, protocol: Protocol) -> str | None:
    ours = f"from {protocol.weights_name or 'scratch'}"
    if paper in PRETRAINED:
        return None if protocol.weights == (COCO,) else f"{ours}, not from COCO weights"
    return f"{ours}, where the paper names no weights" if protocol.weights else None
