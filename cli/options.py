"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..search_spaces.recipe import Metric
from .views.formats import Format

DEFAULT_WORKSPACE = Path("fmsd-runs")
DATA_HELP = "A Pascal VOC folder, an Ultralytics data.yaml or its folder, or 'synthetic'."
_TRAINING = "Training"

ArchitectureName = Annotated[
    str,
    Argument(metavar="ARCHITECTURE", help="BASE+PART+..., or an alias; see 'fmsd list'."),
]
WorkspacePath = Annotated[
    Path,
    Option(
        "--workspace",
        envvar="FMSD_WORKSPACE",
        file_okay=False,
        metavar="FOLDER",
        help="Where runs are kept.",
    ),
]
OutputFormat = Annotated[Format, Option("--format", help="How to print the result.")]
AccuracyMetric = Annotated[Metric, Option("--metric", help="The measure of accuracy.")]
ProtocolKey = Annotated[
    str | None,
    Option("--protocol", metavar="KEY", help="Whose runs to show. Default: the one used last."),
]
DataSource = Annotated[
    str | None,
    Option(
        "--data",
        metavar="PATH",
        help=f"{DATA_HELP} Default: the workspace's last real data, or else synthetic.",
        rich_help_panel=_TRAINING,
    ),
]
RecipeName = Annotated[
    str | None,
    Option(
        "--recipe",
        metavar="NAME|FILE",
        help="How to train. Default: standard for real data on a GPU, or else quick.",
        rich_help_panel=_TRAINING,
    ),
]
Changes = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting of the recipe. Repeatable.",
        rich_help_panel=_TRAINING,
    ),
]
DeviceName = Annotated[
    str,
    Option(
        "--device",
        metavar="DEVICE",
        help="cpu, or GPUs as in 0,1. auto takes all GPUs, or the CPU if there is none.",
        rich_help_panel=_TRAINING,
    ),
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Print the plan and train nothing.", rich_help_panel=_TRAINING)
]
