"""What `search` and `pareto` print of measured runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from ...results.analysis.front import Axis, Front
from ...results.analysis.leaderboard import Leaderboard
from ...results.analysis.pareto import ParetoResult
from ..render.formats import Format, emit
from ..render.table import (
    LOADED,
    TILES,
    Column,
    Row,
    Table,
    decimals,
    filled,
    heading,
    note,
    signed,
)
from ..render.words import (
    END_TO_END,
    PRETRAINED,
    count,
    describe,
    describe_frame_rates,
    describe_learned,
    listed,
    unsettled,
)
from .front import FrontView, front_columns
from .shared_cost import describe_group, group_view

MOST_CHOICES = 6
MOST_GROUPS = 3
_OCCASIONAL_COLUMNS = (
    Column("_ties", "ties"),
    Column("end_to_end_fps", "end to end", decimals(1)),
    LOADED,
    TILES,
    Column("over_limit", "over limit"),
)


class Ending(NamedTuple):
    """What follows a front: as sentences, as JSON fields, and for a terminal."""

    notes: Sequence[str]
    facts: Row
    view: RenderableType
    tables: Sequence[Table] = ()  # for a document


def print_pareto(result: ParetoResult, against: Axis | None, output: Format) -> None:
    ending = None
    if picked := result.pick:
        limits = picked.confirmation.limits
        line = (
            f"The last search's pick{f' with {limits}' if limits.given else ''}: {picked.candidate}"
        )
        ending = Ending([line], {"pick": {"architecture": str(picked.candidate)}}, Text(line))
    print_leaderboard(result.leaderboard, against, output, ending)


def print_leaderboard(
    leaderboard: Leaderboard, against: Axis | None, output: Format, ending: Ending | None = None
) -> None:
    metric, entries, frame_rates = leaderboard.metric, leaderboard.entries, leaderboard.frame_rates
    front, groups = FrontView(leaderboard.front(against)), leaderboard.cost_groups[:MOST_GROUPS]
    rows, imgsz = front.rows, leaderboard.protocol.settings.imgsz
    notes, choices = list(front_notes(leaderboard, front.front)), choices_table(leaderboard)
    table = Table(
        title=f"Validation {metric.label} on {describe(leaderboard.protocol)}",
        columns=[*front_columns(metric), *filled(_OCCASIONAL_COLUMNS, rows)],
        rows=rows,
        notes=[
            *notes,
            f"Marked: {front.front_words}.",
            *map(describe_group, groups),
            *(ending.notes if ending else ()),
        ],
        warnings=leaderboard.warnings,
        facts={
            "protocol": leaderboard.protocol.key,
            "data": leaderboard.protocol.data_name,
            "metric": metric,
            "against": front.front.axes,
            "bench": frame_rates and _given(asdict(frame_rates.setup)) | {"imgsz": imgsz},
            "fps_predicted": bool(frame_rates and frame_rates.are_predicted),
            "limits": leaderboard.limits.given,
            "seed_sd": leaderboard.noise and leaderboard.noise.sd,
            "choices": choices.records,
            **(ending.facts if ending else {}),
        },
    )
    view: list[RenderableType] = [heading(table.title)]
    if entries:
        view += [front, ""]
    for group in groups:
        if len(group.entries) >= len(entries) / 2:
            view += [*group_view(group, entries, metric), ""]
        else:
            notes.append(describe_group(group))
    if choices.rows:
        view += [replace(choices, rows=choices.rows[:MOST_CHOICES]), ""]
    view += map(note, notes)
    more = [each for each in (choices, *(ending.tables if ending else ())) if each.rows]
    emit(table, output, Group(*view, *(("", ending.view) if ending else ())), more)


def _given(fields: Row) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def front_notes(leaderboard: Leaderboard, front: Front) -> Iterator[str]:
    entries, seeds = leaderboard.entries, {entry.seeds for entry in leaderboard.entries}
    if not seeds:
        yield "No run has finished yet."
    elif folds := leaderboard.protocol.settings.folds:
        runs = count(min(seeds), "run")
        yield f"From {runs} each, on the same folds of {folds}. Others could reorder close scores."
    elif seeds == {1}:
        yield "One seed each: another seed could reorder scores a few points apart."
    else:
        yield f"Means over {f'{min(seeds)} seeds each' if len(seeds) == 1 else 'the seeds shown'}."
    if noise := leaderboard.noise:
        yield (
            f"Runs differ with an SD of {noise.sd:.1f}. Ties are the members of the front that "
            "this noise cannot tell apart, at 95%."
        )
    if seeds:
        yield "Costs are the folded network's, with GFLOPs at 640 px."
    if leaderboard.limits.given:
        yield f"Limits: {leaderboard.limits}."
    if frame_rates := leaderboard.frame_rates:
        yield describe_frame_rates(frame_rates, (entry.workload for entry in entries))
        yield from unsettled(
            filter(None, map(frame_rates.timings.get, {e.workload for e in entries}))
        )
    if any(entry.end_to_end_fps for entry in entries):
        yield END_TO_END
    if leaderboard.protocol.weights:
        yield PRETRAINED
    if untimed := sum(entry.fps is None for entry in entries):
        cause = (
            "the target has timed nothing like it"
            if frame_rates and frame_rates.are_predicted
            else "not timed yet"
        )
        yield f"No FPS for {count(untimed, 'architecture')}: {cause}."
    ranked = enumerate(zip(entries, front.members, strict=True), 1)
    is_short = len(entries) <= MOST_CHOICES
    yield from describe_learned(
        {f"#{n}": e.learned for n, (e, member) in ranked if member or is_short}
    )
    fates = Counter(run.status for run in leaderboard.unfinished)
    if fates:
        tally = listed(f"{number} {fate}" for fate, number in fates.items())
        yield f"Runs left out: {tally}. See 'fmsd runs'."


def choices_table(leaderboard: Leaderboard) -> Table:
    accuracies, choices = leaderboard.accuracies(), leaderboard.choices
    is_any_clear = any(choice.interval.excludes_zero for choice in choices)
    return Table(
        title=f"Which choices mattered, in points of validation {leaderboard.metric.label}",
        columns=[
            Column("name", "choice"),
            Column("estimate", "worth", signed),
            Column("_interval", "95% interval", lambda ends: " to ".join(map(signed, ends))),
            Column("architectures", "tried in", str),
        ],
        rows=[
            {
                "name": choice.name,
                "estimate": choice.estimate,
                **choice.interval._asdict(),
                "architectures": choice.candidates,
                "_interval": choice.interval,
            }
            for choice in choices
        ],
        notes=[
            f"The clearest, from one fit over {count(len(accuracies), 'architecture')}. "
            + ("They are leads: 'fmsd ablate' tests one." if is_any_clear else "None stands out.")
        ],
    )
