from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...results.storage import check_writable, write
from ...results.workspace import Workspace
from .. import options
from ..views.console import stderr
from ..views.formats import Format, emit
from ..views.tracking import track


def data(
    source: Annotated[str, Argument(metavar="PATH", help=options.DATA_HELP)],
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
    if saved_split:
        check_writable(saved_split)
    if sheet:
        check_writable(sheet, (".jpg", ".jpeg", ".png"))

    from ...nas.data.readers import read_dataset
    from ...nas.data.split import choose_split
    from ...nas.data.split_file import as_split_file
    from ..views.data import data_table

    dataset, stored = read_dataset(source, track), Workspace(workspace).ledger.splits()
    if sheet:  # before the split, as it may show why there can be none
        from ...nas.data.drawing import contact_sheet, encoded

        write(sheet, encoded(contact_sheet(dataset), sheet.suffix))
        stderr.print(f"Wrote {sheet}", soft_wrap=True)
    split = choose_split(dataset, stored, file=split_file, group_by=group_by, track=track)
    if saved_split:
        write(saved_split, as_split_file(dataset.samples, split))
        stderr.print(f"Wrote {saved_split}", soft_wrap=True)
    emit(data_table(dataset, split), output)
