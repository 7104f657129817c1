"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...results.costs.frame_rates import FpsMethod
from ...results.store.workspace import DEFAULT_ROOT, ROOT_VARIABLE
from ...search_spaces.settings import Metric
from ..render.formats import Format
from . import amounts

DEFAULT_WORKSPACE = DEFAULT_ROOT
DEFAULT_CLASSES = 6  # NEU-DET's
DATA_HELP = "A folder of labelled images, its data.yaml or label file, or 'synthetic'."
_DATA, _TRAINING, _THRESHOLD = "Data", "Training", "Threshold"

SpaceName = Annotated[
    str, Option("--space", metavar="NAME|FILE", help="A space from 'fmsd list', or a YAML file.")
]
Classes = Annotated[
    int, Option("--classes", min=1, max=10_000, metavar="N", help="How many classes it detects.")
]
CandidateName = Annotated[
    str,
    Argument(
        metavar="CANDIDATE",
        help="BASE+PART+..., or an alias; see 'fmsd list'. BASE can be a model file.",
    ),
]
WorkspacePath = Annotated[
    Path,
    Option(
        "--workspace",
        envvar=ROOT_VARIABLE,
        file_okay=False,
        metavar="FOLDER",
        help="Where runs are kept.",
    ),
]
OutputFormat = Annotated[Format, Option("--format", help="How to print the result.")]
AccuracyMetric = Annotated[Metric, Option("--metric", help="The measure of accuracy.")]
OptionalMetric = Annotated[
    Metric | None, Option("--metric", help="The measure of accuracy.", show_default="map50")
]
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
        rich_help_panel=_DATA,
    ),
]
GoodParts = Annotated[
    list[str] | None,
    Option(
        "--good",
        metavar="PATH",
        help="A folder of images of good parts, which need no labels. Repeatable.",
        rich_help_panel=_DATA,
    ),
]
SplitFile = Annotated[
    str | None,
    Option(
        "--split",
        metavar="FILE",
        help="Take the split from this CSV file, or the stored split with this key. 'new' makes "
        "one afresh, and 'given' takes the data's own. Default: the stored one.",
        rich_help_panel=_DATA,
    ),
]
GroupBy = Annotated[
    str | None,
    Option(
        "--group-by",
        metavar="PATTERN",
        help="Keep images on one side if this regular expression finds the same text in their "
        "names, as in '^[^_]+'.",
        rich_help_panel=_DATA,
    ),
]
Weights = Annotated[
    list[str] | None,
    Option(
        "--weights",
        metavar="FILE|RUN|coco",
        help="Start from a file of weights (one for each base), a run, or COCO's download.",
        rich_help_panel=_TRAINING,
    ),
]
PluginFiles = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="A Python file with your own blocks or modules. Repeatable.",
    ),
]
RecipeName = Annotated[
    str | None,
    Option(
        "--recipe",
        metavar="NAME|FILE",
        help="How to train. Default: quick on a CPU, standard on a GPU, and smoke for synthetic "
        "data.",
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
TimeAllowed = Annotated[
    float | None,
    Option(
        "--time",
        parser=amounts.seconds,
        metavar="TIME",
        help="End within this time, as in 2h or 1h30m. Repeat the command to go on.",
        rich_help_panel=_TRAINING,
    ),
]
Fps = Annotated[
    FpsMethod | None,
    Option(
        "--fps",
        help="What FPS means: the network alone at batch 1 (the default) or at batch 16, or with "
        "pre-processing and NMS.",
    ),
]
TargetFile = Annotated[
    Path | None,
    Option(
        "--target",
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="Take FPS from this file, which 'fmsd bench' wrote on another machine.",
    ),
]
CudaGraphs = Annotated[
    bool,
    Option(
        "--cuda-graphs/--no-cuda-graphs",
        help="On a GPU with room for it, record a training step once and replay it.",
        rich_help_panel=_TRAINING,
    ),
]
RunsPerGpu = Annotated[
    int | None,
    Option(
        "--runs-per-gpu",
        min=1,
        max=64,
        metavar="N",
        help="Train this many at once on each GPU. Default: what its memory and the cores allow.",
        rich_help_panel=_TRAINING,
    ),
]
Address = Annotated[
    str | None,
    Option(
        "--address",
        metavar="HOST:PORT",
        help="Train on the Ray cluster that this machine is a node of; 'auto' finds it.",
        rich_help_panel=_TRAINING,
    ),
]
ModelName = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A candidate (its best seed on validation), a run id, or 'best'.",
    ),
]
ModelOrFile = Annotated[
    str, Argument(metavar="MODEL", help="A candidate, a run id, 'best', or an exported .onnx.")
]
MinRecall = Annotated[
    float | None,
    Option(
        "--min-recall",
        parser=amounts.recall,
        metavar="SHARE",
        help="Set the threshold to reject this share of defective validation images, as in 0.98. "
        "Default: for the best F1, or higher if that spares good parts.",
        rich_help_panel=_THRESHOLD,
    ),
]
MaxFalseRejects = Annotated[
    float | None,
    Option(
        "--max-false-rejects",
        parser=amounts.share,
        metavar="SHARE",
        help="Set the threshold to reject at most this share of good validation images, as in 5%.",
        rich_help_panel=_THRESHOLD,
    ),
]
MovedData = Annotated[
    str | None,
    Option("--data", metavar="PATH", help="Where the training data is, if it has moved."),
]
OneDevice = Annotated[
    str,
    Option(
        "--device",
        metavar="DEVICE",
        help="cpu, or a GPU as in 0. auto takes a GPU if there is one, but not for an .onnx file.",
    ),
]
