"""Numbers, names and durations as people read them."""

import re
from collections.abc import Iterable, Iterator, Mapping

from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.text import Text

from ...results.costs.frame_rates import FrameRates
from ...results.store.records import Learned, Protocol, Subset, Timing, Workload
from ...search_spaces.candidate import Candidate
from ...search_spaces.registry import learnable_values
from ...search_spaces.settings import MAP_METRICS, Settings

PAPER_STYLE = "cyan"
SCORE_LABELS = {"precision": "P", "recall": "R", "f1": "F1"} | {
    each: each.label for each in MAP_METRICS
}
END_TO_END = (
    "End to end is FPS from a decoded validation image to its boxes, with NMS at confidence 0.25. "
    "It depends on the weights, so it ranks nothing."
)
PRETRAINED = (
    "Loaded is the share of the parameters that started from trained weights. New blocks start "
    "from scratch, which puts them at a disadvantage."
)
SUBSET_WORDS = {Subset.VAL: "validation", Subset.TEST: "test"}
_INDENT = "  "


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def millions(number: float) -> str:
    return f"{number / 1e6:.2f}M"


def millions_as_printed(number: float) -> str:
    """With no more digits than the paper gave."""
    return f"{number / 1e6}M"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min" if seconds >= 100 else f"{seconds:.0f} s"


def describe(protocol: Protocol, candidate: Candidate | None = None) -> str:
    settings = protocol.settings_for(candidate) if candidate else protocol.settings
    start = f", from {protocol.weights_name}" if protocol.weights else ""
    if candidate and candidate.base in protocol.backbones:
        start = ", from ImageNet weights"
    return (
        f"{protocol.data_name}, recipe {protocol.recipe_name} "
        f"({settings.frame} px, {_length(settings)}){start}"
    )


def describe_recipe(protocol: Protocol) -> str:
    settings = protocol.settings
    start = f", from {protocol.weights_name}" if protocol.weights else ""
    return (
        f"{protocol.recipe_name}: {settings.frame} px, {_length(settings)}, "
        f"batch {settings.batch}, {settings.optimizer}{start}"
    )


def describe_repeats(runs: int, folds: int) -> str:
    """Of one candidate."""
    if not folds:
        return count(runs, "seed")
    return f"{folds} folds" + (f" of {runs // folds} seeds each" if runs > folds else "")


def describe_input(settings: Settings) -> str:
    if not settings.is_cropped:
        return "It trains on whole images"
    large = settings.large_window
    larger = f", or {large} px around large defects" if large != settings.window else ""
    return f"It trains on crops of {settings.window} px{larger}, and scores whole images"


def _length(settings: Settings) -> str:
    steps = f" of {count(settings.steps_per_epoch, 'step')}" if settings.steps_per_epoch else ""
    return count(settings.epochs, "epoch") + steps


def tiles_cell(workload: Workload | None) -> str | None:
    """Empty for a network that takes an image in one pass."""
    return (
        f"{workload.passes:,} × {workload.input} px" if workload and workload.passes > 1 else None
    )


def describe_workload(workload: Workload) -> str:
    tiles = f"{workload.passes:,} tiles of " if workload.passes > 1 else ""
    return f"{tiles}{workload.input} px"


def describe_frame_rates(frame_rates: FrameRates, workloads: Iterable[Workload]) -> str:
    setup, sizes = frame_rates.setup, list({describe_workload(each) for each in workloads})
    at = f" at {sizes[0]}" if len(sizes) == 1 else " at each row's input"
    what = f"the network alone{at}, batch {setup.batch}"
    if setup.image:
        what = f"whole images of {setup.image} px, with their scaling, any tiles and NMS"
    predicted = " (predicted)" if frame_rates.are_predicted else ""
    return f"FPS{predicted}: {what}, {setup.runtime}, on {setup.hardware}."


def describe_learned(learners: Mapping[str, Learned]) -> Iterator[str]:
    """A sentence for each kind of value. The keys name the learners, and may be empty."""
    for name, value in learnable_values().items():
        figures = {
            who: ", ".join(f"{slot} {figure:.3f}" for slot, figure in own[name].items())
            for who, own in learners.items()
            if name in own
        }
        said = [f"{who} {own}".strip() for who, own in figures.items()]
        if said:
            yield f"Learned {name}, from {value.default}: {'; '.join(said)}."


def out_of_time(runs: int) -> str:
    return f"Time ran out with {count(runs, 'run')} to go. Repeat the command to go on."


def unsettled(timings: Iterable[Timing]) -> Iterator[str]:
    settled = [timing.settled for timing in timings]
    if settled.count(False) > len(settled) / 10:
        yield (
            f"{settled.count(False)} of {count(len(settled), 'timing')} did not repeat within 5%: "
            "the machine was busy. 'fmsd clean --timings' has them taken again."
        )


class Name:
    """A candidate's name that wraps between its parts, followed by its name in a paper."""

    def __init__(self, candidate: object, paper: str | None = None, *remarks: Text) -> None:
        self._pieces = [Text(piece) for piece in re.split(r"(?=\+)", str(candidate))]
        if paper:
            self._pieces.append(Text(f"  {paper}", PAPER_STYLE))
        self._pieces += [Text("  ") + remark for remark in remarks]

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        lengths = [len(piece) for piece in self._pieces]
        return Measurement(max(lengths), sum(lengths))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        line, *rest = self._fitting(options.max_width - len(_INDENT))
        for piece in rest:
            if len(line) + len(piece) > options.max_width:
                yield line
                line = Text("" if piece.plain.startswith(_INDENT) else _INDENT)
            line = line + piece
        yield line

    def _fitting(self, width: int) -> Iterator[Text]:
        """A part that no line can hold wraps between its stages."""
        for piece in self._pieces:
            is_too_long = len(piece) > width and piece.plain.startswith("+")
            yield from piece.split(",", include_separator=True) if is_too_long else [piece]
