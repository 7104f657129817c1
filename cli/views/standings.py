"""What `search` and `pareto` print of measured runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from rich.console import Group, RenderableType

from ...results.choices import choices_that_mattered
from ...results.front import Axis
from ...results.standings import Standings, cost_groups
from .formats import Format, emit
from .front import FrontView, front_columns
from .shared_cost import describe_group, group_view
from .table import (
    LOADED,
    Column,
    Row,
    Table,
    decimals,
    filled,
    heading,
    note,
    signed,
)
from .words import (
    END_TO_END,
    PRETRAINED,
    count,
    describe,
    describe_den,
    describe_speeds,
    listed,
    unsettled,
)

MOST_CHOICES = 6
MOST_GROUPS = 3
_OCCASIONAL_COLUMNS = (
    Column("_ties", "ties"),
    Column("end_to_end_fps", "end to end", decimals(1)),
    LOADED,
    Column("over_limit", "over limit"),
)


class Section(NamedTuple):
    """What follows a front: as sentences, as JSON fields, and for a terminal."""

    notes: Sequence[str]
    facts: Row
    view: RenderableType
    tables: Sequence[Table] = ()  # for a document


def print_standings(
    standings: Standings, against: Axis | None, output: Format, ending: Section | None = None
) -> None:
    metric, entries, speeds = standings.metric, standings.entries, standings.speeds
    front = FrontView(entries=entries, metric=metric, against=against, noise=standings.noise)
    groups = sorted(cost_groups(entries), key=len, reverse=True)[:MOST_GROUPS]
    rows = front.rows
    notes, choices = list(front_notes(standings, front)), choices_table(standings)
    table = Table(
        title=f"Validation {metric.label} on {describe(standings.protocol)}",
        columns=[*front_columns(metric), *filled(_OCCASIONAL_COLUMNS, rows)],
        rows=rows,
        notes=[
            *notes,
            f"Marked: {front.front_words}.",
            *map(describe_group, groups),
            *(ending.notes if ending else ()),
        ],
        warnings=standings.warnings,
        facts={
            "protocol": standings.protocol.key,
            "data": standings.protocol.data_name,
            "metric": metric,
            "against": front.axes,
            "bench": speeds and asdict(speeds.bench),
            "fps_predicted": bool(speeds and speeds.of_target),
            "limits": standings.limits.given,
            "seed_sd": standings.noise and standings.noise.sd,
            "choices": choices.records,
            **(ending.facts if ending else {}),
        },
    )
    view: list[RenderableType] = [heading(table.title)]
    if entries:
        view += [front, ""]
    for group in groups:
        if len(group) >= len(entries) / 2:
            view += [*group_view(group, entries, metric), ""]
        else:
            notes.append(describe_group(group))
    if choices.rows:
        view += [replace(choices, rows=choices.rows[:MOST_CHOICES]), ""]
    view += map(note, notes)
    emit(table, output, Group(*view, *(("", ending.view) if ending else ())))
    if output in (Format.MARKDOWN, Format.LATEX):
        for further in [choices, *(ending.tables if ending else ())]:
            if further.rows:
                print()
                emit(further, output)


def front_notes(standings: Standings, front: FrontView) -> Iterator[str]:
    entries, seeds = standings.entries, {entry.seeds for entry in standings.entries}
    if not seeds:
        yield "No run has finished yet."
    elif seeds == {1}:
        yield "One seed each: another seed could reorder scores a few points apart."
    else:
        yield f"Means over {f'{min(seeds)} seeds each' if len(seeds) == 1 else 'the seeds shown'}."
    if noise := standings.noise:
        yield (
            f"Seeds differ with an SD of {noise.sd:.1f}. Ties are the members of the front that "
            "this noise cannot tell apart, at 95%."
        )
    if seeds:
        yield "Costs are the folded network's, with GFLOPs at 640 px."
    if standings.limits.given:
        yield f"Limits: {standings.limits}."
    if speeds := standings.speeds:
        yield describe_speeds(speeds)
        yield from unsettled(filter(None, map(speeds.timings.get, {e.graph for e in entries})))
    if any(entry.end_to_end_fps for entry in entries):
        yield END_TO_END
    if standings.protocol.weights:
        yield PRETRAINED
    if untimed := sum(entry.fps is None for entry in entries):
        cause = "the target lacks a part" if speeds and speeds.of_target else "not timed yet"
        yield f"No FPS for {count(untimed, 'architecture')}: {cause}."
    learners = [
        f"#{rank} {describe_den(entry.learned_den)}"
        for rank, (entry, member) in enumerate(zip(entries, front.members, strict=True), 1)
        if entry.learned_den and (member or len(entries) <= MOST_CHOICES)
    ]
    if learners:
        yield f"Learned den, from 0.9: {'; '.join(learners)}."
    fates = Counter("stopped early" if r.forecast else r.status for r in standings.unfinished)
    if fates:
        tally = listed(f"{number} {fate}" for fate, number in fates.items())
        yield f"Runs left out: {tally}. See 'fmsd runs'."


def choices_table(standings: Standings) -> Table:
    accuracies = standings.accuracies()
    choices = choices_that_mattered(accuracies)
    is_any_clear = any(choice.low * choice.high > 0 for choice in choices)
    return Table(
        title=f"Which choices mattered, in points of validation {standings.metric.label}",
        columns=[
            Column("name", "choice"),
            Column("estimate", "worth", signed),
            Column("_interval", "95% interval", lambda ends: " to ".join(map(signed, ends))),
            Column("architectures", "tried in", str),
        ],
        rows=[{**asdict(choice), "_interval": (choice.low, choice.high)} for choice in choices],
        notes=[
            f"The clearest, from one fit over {count(len(accuracies), 'architecture')}. "
            + ("They are leads: 'fmsd ablate' tests one." if is_any_clear else "None stands out.")
        ],
    )
