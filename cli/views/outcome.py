"""How a search ends: its pick, and how sure that is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Group
from rich.text import Text

from ...results.analysis.leaderboard import Leaderboard
from ...results.analysis.outcome import Outcome
from ...results.analysis.trained import Trained
from ...results.published.tables import paper_name
from ...results.stats.effects import Effect, Verdict
from ...results.store.records import Subset
from ...search_spaces.candidate import Candidate
from ..render.table import Column, Row, Table, decimals, filled, signed
from ..render.words import count, listed, millions, out_of_time
from .front import cost_columns
from .leaderboard import Ending

if TYPE_CHECKING:  # The report shows a pick too, and needs no Optuna.
    from ...nas.search.request import SearchResult

_VERDICTS = {Verdict.HELPS: "better", Verdict.HURTS: "worse", Verdict.CANNOT_TELL: "can't tell"}


def search_ending(result: "SearchResult") -> Ending:
    found, outcome, left = result.finalists, result.outcome, result.runs_left
    ending = [out_of_time(left)] if left else []
    if (key := result.leaderboard.protocol.key) != found.protocol.key:
        ending.append(f"For the front above, give 'pareto' or 'report' --protocol {key}.")
    if outcome is None:
        notes = [_why_no_pick(found, result.fresh_seeds, left), *ending]
        return Ending(notes, {"pick": None}, Group(*map(Text, notes)))
    table = contestants_table(outcome, found)
    headline, fields = f"Pick: {outcome.pick.candidate}", _pick_fields(outcome, table)
    rest = [
        f"{_test_score(outcome)} It has {_costs(fields['params'], fields['fps'])}.",
        *comparisons(outcome),
        *_alternative(result),
        *result.advice,
        *ending,
        *_to_export(outcome, result.best),
    ]
    other = result.alternative and {
        "architecture": str(result.alternative.entry.candidate),
        "id": result.alternative.run.id,
    }
    facts = {"pick": fields, "alternative": other, "contestants": table.records}
    view = Group(table, "", Text(headline, "bold green"), *map(Text, rest))
    return Ending([headline, *rest], facts, view, [table])


def describe_interval(test: Effect) -> str:
    """With one seed, it cannot allow for what another would give."""
    scope = "" if test.noise else ", for the images alone"
    return f"95% interval {test.low:.1f} to {test.high:.1f}{scope}"


def _test_score(outcome: Outcome) -> str:
    test, seeds = outcome.test, outcome.contestants[outcome.pick.candidate].seeds
    return (
        f"Its test {outcome.confirmation.metric.label} is {test.estimate:.1f} "
        f"({describe_interval(test)}), over {count(seeds, 'fresh seed')}."
    )


def _costs(params: int, fps: float | None) -> str:
    return f"{millions(params)} parameters" + (f", and does {fps:,.0f} FPS" if fps else "")


def _alternative(result: "SearchResult") -> Iterator[str]:
    if result.alternative:
        (entry, run), metric = result.alternative, result.finalists.metric
        is_shorter = entry.epochs < result.finalists.protocol.settings.epochs
        length = f" after only {count(entry.epochs, 'epoch')}" if is_shorter else ""
        length += ", on a fold" if result.leaderboard.protocol.settings.folds else ""
        yield (
            f"Smaller or faster: {entry.candidate} has {_costs(entry.params, entry.fps)}. Its "
            f"validation {metric.label} is {entry.accuracy:.1f}{length} ('fmsd export {run.id}')."
        )


def _to_export(outcome: Outcome, best: Trained | None) -> Iterator[str]:
    run, metric = outcome.pick.run, outcome.confirmation.metric
    is_best, own = best is not None and best.run.id == run.id, run.scores_on(Subset.TEST).of(metric)
    which = f"run {run.id}"
    if outcome.contestants[outcome.pick.candidate].seeds > 1:
        which += f", its best seed on validation. That run's own test {metric.label} is {own:.1f}"
    yield f"'fmsd export {'best' if is_best else run.id}' writes {which}."
    if best and not is_best:
        yield (
            f"'fmsd export best' writes run {best.run.id} of {best.run.candidate}, from outside "
            f"this confirmation: {best.reason_chosen}."
        )


def comparisons(outcome: Outcome) -> Iterator[str]:
    for rival in outcome.confirmation.rivals:
        name = f"{paper_name(rival) or rival}, the {_role(outcome, rival)}"
        if rival == outcome.pick.candidate:
            yield f"It is {name}: no finalist did better."
        elif lead := outcome.leads.get(rival):
            yield _comparison(name, lead, outcome.comparisons)
        else:
            yield f"No run of {name}, has finished to compare it with."
    if any(lead.lost_to_holm for lead in outcome.leads.values()):
        yield (
            f"Verdicts allow for all {outcome.comparisons} possible comparisons (Holm), so an "
            "interval can miss zero and still get none."
        )


def _comparison(name: str, lead: Effect, compared: int) -> str:
    points = f"{signed(lead.estimate)} points on test"
    if not (lead.noise and lead.low is not None and lead.high is not None):
        return f"Against {name}: {points}, but these runs show nothing of the seed noise."
    points += f" ({signed(lead.low)} to {signed(lead.high)})"
    if lead.verdict is Verdict.CANNOT_TELL:
        return (
            f"Can't tell whether it beats {name}: {points}. These runs would have detected "
            f"{lead.noise.detectable(compared):.1f} points, four times in five."
        )
    return f"It {'beats' if lead.verdict is Verdict.HELPS else 'loses to'} {name}: {points}."


def _why_no_pick(found: Leaderboard, confirm: int, left: int) -> str:
    if found.entries and all(entry.over for entry in found.entries):
        return f"No pick: no finished run is shown to have {found.limits}."
    if found.entries and all(entry.learnt_nothing or entry.over for entry in found.entries):
        return "No pick: nothing was learnt."
    if not (found.entries or found.unfinished or left):
        return "No pick: there was nothing to train."
    if not confirm:
        return "No pick: the best of many single runs is partly luck. --confirm 3 tests that."
    if left:
        return "No pick: there was no time for a fresh seed."
    return "No pick: on the fresh seeds, every finalist failed or learnt nothing."


def _role(outcome: Outcome, candidate: Candidate) -> str:
    confirmation = outcome.confirmation
    rivals = {confirmation.baseline: "baseline", confirmation.paper_model: "better paper model"}
    return rivals.get(candidate, "finalist")


def contestants_table(outcome: Outcome, found: Leaderboard) -> Table:
    metric, entries = outcome.confirmation.metric, {each.candidate: each for each in found.entries}
    rows = []
    for candidate, seeds, mean, sd in outcome.contestants.values():
        entry = entries[candidate]
        role = "pick" if candidate == outcome.pick.candidate else _role(outcome, candidate)
        rows.append(
            {
                "architecture": str(candidate),
                "role": role.removeprefix("better "),
                "finalist": candidate in outcome.confirmation.finalists,
                "seeds": seeds,
                "epochs": entry.epochs,
                metric: mean,
                f"{metric}_sd": sd,
                **{
                    cost: getattr(entry, cost)
                    for cost in ("params", "gflops", "fps", "end_to_end_fps")
                },
                "over_limit": listed(axis.label for axis in entry.over) if entry.over else None,
            }
        )
    columns = [
        Column("role", "role"),
        Column("architecture", "architecture"),
        Column("epochs", "epochs", str),
        Column(metric, metric.label, decimals(1), spread=f"{metric}_sd", best=max),
        *(column for column in cost_columns(published=False) if column.field != "gflops"),
        Column("end_to_end_fps", "end to\nend", decimals(1)),
        Column("over_limit", "over"),
    ]
    seeds = max(each.seeds for each in outcome.contestants.values())
    if any(row["seeds"] != seeds for row in rows):
        columns.insert(2, Column("seeds", "seeds", str))
    return Table(
        title=f"Confirmation: validation {metric.label} on {count(seeds, 'fresh seed')}",
        columns=filled(columns, rows),
        rows=rows,
    )


def _pick_fields(outcome: Outcome, contestants: Table) -> Row:
    (row,) = (row for row in contestants.rows if row["role"] == "pick")
    field, test = Subset.TEST.prefix + outcome.confirmation.metric, outcome.test
    against = [
        {
            "architecture": str(rival),
            "role": _role(outcome, rival).removeprefix("better "),
            "estimate": lead.estimate,
            "low": lead.low,
            "high": lead.high,
            "verdict": lead.verdict and _VERDICTS[lead.verdict],
            "detectable": lead.noise and lead.noise.detectable(outcome.comparisons),
        }
        for rival, lead in outcome.leads.items()
    ]
    return {
        **row,
        "id": outcome.pick.run.id,
        "run_test_map50": outcome.pick.run.scores_on(Subset.TEST).map50,
        f"run_{field}": outcome.pick.run.scores_on(Subset.TEST).of(outcome.confirmation.metric),
        field: test.estimate,
        f"{field}_low": test.low,
        f"{field}_high": test.high,
        "against": against,
    }
