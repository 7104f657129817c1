from typing import Annotated

from typer import Argument

from ...results.records import Side
from ...results.workspace import Workspace
from .. import options
from ..views.formats import Format, emit
from ..views.table import Column, Table, decimals
from ..views.words import count


def data(
    source: Annotated[str, Argument(metavar="PATH", help=options.DATA_HELP)],
    workspace: options.WorkspacePath = options.DEFAULT_WORKSPACE,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Show what fmsd reads in a dataset, and how it is split."""
    from ...nas.data.readers import read_dataset
    from ...nas.data.split import on_side, split_notes, stored_or_new_split

    dataset = read_dataset(source)
    split = stored_or_new_split(dataset, Workspace(workspace).ledger)
    samples = {side: on_side(dataset, split, side) for side in Side}
    boxes = {side: dataset.boxes_per_class(samples[side]) for side in Side}
    totals = dataset.boxes_per_class(dataset.samples)
    sizes = " / ".join(f"{len(samples[side]):,} {side}" for side in Side)
    table = Table(
        title=f"{dataset.name}: {count(len(dataset.samples), 'image')} ({sizes})",
        columns=[
            Column("class", "class"),
            Column("boxes", "boxes", decimals(0)),
            *(Column(side, f"in {side}", decimals(0)) for side in Side),
        ],
        rows=[
            {"class": name, "boxes": total, **{side: boxes[side][name] for side in Side}}
            for name, total in totals.items()
        ],
        notes=[*dataset.notes, *split_notes(dataset, split)],
        facts={
            "images": len(dataset.samples),
            "boxes": sum(totals.values()),
            "classes": totals,
            "splits": {side: sorted(s.picture.name for s in samples[side]) for side in Side},
        },
    )
    emit(table, output)
