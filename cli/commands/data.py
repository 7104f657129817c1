from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...results.outputs import check_output
from ...results.storage import write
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
    from ...nas.data.files import PICTURE_SIGNATURE
    from ...nas.data.known_images import KnownImages
    from ...nas.data.readers import read_dataset
    from ...nas.data.split import choose_split
    from ...nas.data.split_file import SPLIT_SIGNATURE, as_split_file
    from ..views.data import data_table

    folder = Workspace(workspace)
    if saved_split:
        inputs = [Path(split_file)] if split_file else []
        check_output(saved_split, workspace=folder, inputs=inputs, signature=SPLIT_SIGNATURE)
    if sheet:
        check_output(
            sheet, (".jpg", ".jpeg", ".png"), workspace=folder, signature=PICTURE_SIGNATURE
        )
    dataset = read_dataset(source, track)
    if saved_split and dataset.folder in saved_split.resolve().parents:
        check_output(saved_split, [".csv"])  # Any other file could be read as labels.
    if sheet:  # before the split, as it may show why there can be none
        from ...nas.data.drawing import contact_sheet, encoded

        write(sheet, encoded(contact_sheet(dataset), sheet.suffix))
        stderr.print(f"Wrote {sheet}", soft_wrap=True)
    split = choose_split(
        dataset,
        folder.ledger.splits(),
        file=split_file,
        group_by=group_by,
        recognise=KnownImages(folder, track).sides_in,
        track=track,
    )
    if saved_split:
        write(saved_split, as_split_file(dataset.samples, split))
        stderr.print(f"Wrote {saved_split}", soft_wrap=True)
    emit(data_table(dataset, split), output)
