from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...results.store.workspace import Workspace
from .. import options
from ..render.console import stderr
from ..render.formats import Format, emit
from ..render.tracking import track


def data(
    source: Annotated[str, Argument(metavar="PATH", help=options.DATA_HELP)],
    good: options.GoodParts = None,
    split_file: options.SplitFile = None,
    group_by: options.GroupBy = None,
    saved_split: Annotated[
        Path | None,
        Option("--save-split", dir_okay=False, metavar="FILE", help="Write the split as CSV."),
    ] = None,
    sheet: Annotated[
        Path | None,
        Option(
            dir_okay=False, metavar="FILE", help="Draw 36 images with their boxes: .jpg or .png."
        ),
    ] = None,
    workspace: options.WorkspacePath = options.DEFAULT_WORKSPACE,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Show what fmsd reads in a dataset, what it repairs, and how it is split."""
    from ...nas.data.summary import summarise_data
    from ..views.data import data_table

    summary = summarise_data(
        source,
        Workspace(workspace),
        good=good or (),
        split_file=split_file,
        group_by=group_by,
        saved_split=saved_split,
        sheet=sheet,
        track=track,
        wrote=lambda path: stderr.print(f"Wrote {path}", soft_wrap=True),
    )
    emit(data_table(summary), output)
