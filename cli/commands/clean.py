import sys
from typing import Annotated

from rich import filesize
from rich.prompt import Confirm
from typer import Option

from ...results.analysis.cleanup import spare_files
from ...results.store.files import remove
from ...results.store.workspace import Workspace
from ...search_spaces.errors import InputError
from .. import options
from ..render.console import stderr
from ..render.formats import Format, emit
from ..render.table import Column, Table, decimals


def clean(
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False,
    timings: Annotated[
        bool,
        Option("--timings", help="Forget the timings instead, as after ones on a busy machine."),
    ] = False,
    workspace: options.WorkspacePath = options.DEFAULT_WORKSPACE,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Free disk space. Every score stays, and so do the weights of fronts and exports."""
    folder = Workspace(workspace)
    if not folder.ledger.protocols():
        raise InputError(f"There are no runs in {workspace}. Name another --workspace.")
    with folder.writing():
        if timings:
            folder.ledger.forget_timings()
            stderr.print("The next command that trains will time every finished network again.")
            return
        spare = spare_files(folder)
        rows = [
            {"kind": kind, "files": len(paths), "bytes": sum(p.stat().st_size for p in paths)}
            for kind, paths in spare.items()
        ]
        columns = [
            Column("kind", "what"),
            Column("files", "files", decimals(0)),
            Column("bytes", "size", filesize.decimal),
        ]
        emit(Table(title=f"Spare files in {workspace}", columns=columns, rows=rows), output)
        paths = [path for kind in spare.values() for path in kind]
        if not paths:
            return
        if yes or (sys.stdin.isatty() and Confirm.ask("Delete them?", console=stderr)):
            for path in paths:
                remove(path)
            stderr.print("Deleted.")
        else:
            stderr.print("Nothing was deleted. --yes deletes these.")
