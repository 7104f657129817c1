"""A command's options, checked and turned into an experiment."""

from collections.abc import Sequence
from pathlib import Path

from ..results.costs.frame_rates import FpsMethod, Runtime
from ..results.store.records import SYNTHETIC
from ..results.store.workspace import DEFAULT_ROOT, Workspace
from ..search_spaces.errors import InputError
from ..search_spaces.recipe import CPU_RECIPE, Recipe, read_changes
from .blocks.plugins import Plugin, use_plugins
from .data.good import with_good
from .data.load import read_dataset, unmoved
from .data.memo import remembering
from .data.parallel import Track, unseen
from .data.splits.known_images import KnownImages
from .devices import Cluster, Devices
from .experiment import Experiment, RecipeChoice
from .models.pretrained import Pretrained


def prepare_experiment(
    workspace: Workspace,
    *,
    data: str | None = None,
    good: Sequence[str] = (),
    split_file: str | None = None,
    group_by: str | None = None,
    weights: Sequence[str] = (),
    plugins: Sequence[Plugin] = (),
    recipe: str | None = None,
    changes: Sequence[str] = (),
    device: str = "auto",
    runs_per_gpu: int | None = 1,
    cuda_graphs: bool = True,
    in_process: bool = False,
    address: str | None = None,
    fps: FpsMethod = FpsMethod.NETWORK,
    runtime: Runtime | None = None,
    track: Track = unseen,
) -> Experiment:
    """Check all the input and fill in the defaults. Creates no workspace."""
    cluster = _survey(address) if address else None
    devices = Devices.choose(
        device, runs_per_gpu, cluster, cuda_graphs=cuda_graphs, in_process=in_process
    )
    source, last_good = _last_real_data(workspace) if data is None else (data, ())
    for each in (source, *good):
        _check_outside(workspace, each)
    # A mistake must not wait for the data.
    Recipe.load(recipe or CPU_RECIPE)
    read_changes(changes)
    with remembering(workspace.memo, saves=workspace.memo.parent.exists()):
        dataset = with_good(read_dataset(source, track), good or last_good, track)
        known = KnownImages(workspace, track)
        split = known.choose_split(dataset, file=split_file, group_by=group_by)
    use_plugins(plugins)
    return Experiment(
        workspace=workspace,
        dataset=dataset,
        split=split,
        devices=devices,
        fps=fps,
        runtime=runtime,
        plugins=tuple(plugins),
        pretrained=Pretrained.of(weights, known, dataset, split),
        recipe=RecipeChoice(recipe, tuple(changes)),
    )


def _survey(address: str) -> Cluster:
    from .execution.ray_tune.cluster import survey  # Ray takes seconds to import

    return survey(address)


def _check_outside(workspace: Workspace, source: str) -> None:
    if source in ("", SYNTHETIC):
        return
    data, root = Path(source).resolve(), workspace.root.resolve()
    if data == root:
        raise InputError(f"The workspace {workspace.root} is the data. Name another --workspace.")
    if data in root.parents and workspace.root == DEFAULT_ROOT and not workspace.root.exists():
        raise InputError(
            f"The workspace ./{DEFAULT_ROOT} would lie inside the data. "
            "Run this from another folder, or name a --workspace."
        )


def _last_real_data(workspace: Workspace) -> tuple[str, Sequence[str]]:
    """With its folders of good parts."""
    real = (each for each in workspace.ledger.protocols() if each.data_source != SYNTHETIC)
    last = next(real, None)
    return (unmoved(last.data_source), last.good_sources) if last else (SYNTHETIC, ())
