"""The `fmsd` command."""

import atexit
import errno
import gc
import signal
import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated, Any

import typer
from rich.text import Text
from typer.core import TyperGroup

from ..results.store.commands import command_line
from ..search_spaces.errors import InputError
from .commands.ablate import ablate
from .commands.bench import bench
from .commands.catalogue import catalogue
from .commands.clean import clean
from .commands.data import data
from .commands.export import export
from .commands.pareto import pareto
from .commands.predict import predict
from .commands.report import report
from .commands.runs import runs
from .commands.search import search
from .commands.show import show
from .commands.train import train
from .commands.val import val
from .options.bundles import unbundled
from .options.history import COMMAND_LINE
from .render.console import BAD_INPUT, FAILED, INTERRUPTED, stderr

_BRIEF_READERS = ("pareto", "runs")
_DISK_FULL = (
    "The disk is full. Finished runs and saved epochs are safe. Free some space, as 'fmsd clean' "
    "can, then repeat the command."
)


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        COMMAND_LINE.set(command_line(["fmsd", *args]))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, PermissionError) as error:
            stderr.print(Text.assemble(("Error: ", "bold red"), str(error)), soft_wrap=True)
            raise typer.Exit(BAD_INPUT) from None
        except OSError as error:
            has_no_scratch = "No usable temporary directory" in str(error)  # tempfile's word for it
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) and not has_no_scratch:
                raise
            stderr.print(Text.assemble(("Error: ", "bold red"), _DISK_FULL))
            raise typer.Exit(FAILED) from None
        except KeyboardInterrupt:
            stderr.print("Interrupted. Repeat the command to go on from here.")
            raise typer.Exit(INTERRUPTED) from None


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fmsd {version('fmsd')}")
        raise typer.Exit


@app.callback(epilog="Example: fmsd search --data my-images --time 1h")
def _fmsd(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the best YOLO surface-defect detector for your images, at each size and speed."""
    if context.invoked_subcommand in _BRIEF_READERS:
        # Without this, Python would search a large ledger for cycles many times as it is read.
        gc.disable()
        context.call_on_close(gc.enable)
        atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # end as Ctrl-C does
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


for name, command, example in (
    ("search", search, "--data my-images --time 1h --min-fps 60"),
    ("pareto", pareto, "--against fps"),
    ("ablate", ablate, "fmsd-modules --data my-images --seeds 5"),
    ("report", report, "--compare scd-yolo --compare yolo11n --output report.html"),
    ("export", export, "best --min-recall 0.98 --output model.onnx"),
    ("predict", predict, "best new-images --output checked"),
    ("val", val, "best --data other-line"),
    ("train", train, "scd-yolo --data my-images --set epochs=30"),
    ("runs", runs, "--format csv"),
    ("show", show, "yolo11n+star@p4,p5+lscd --classes 4"),
    ("bench", bench, "--space full --runtime onnx --imgsz 640 --output line-pc.json"),
    ("data", data, "my-images"),
    ("clean", clean, "--yes"),
    ("list", catalogue, "--format json"),
):
    app.command(name, epilog=f"Example: fmsd {name} {example}")(unbundled(command))
