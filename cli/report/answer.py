"""How a report starts: which detector, how it compares, and how sure that is."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ...results.analysis.advice import next_steps
from ...results.analysis.leaderboard import Measured
from ...results.analysis.report_data import ReportData
from ...results.metrics.inspection import Rate
from ...results.metrics.thresholds import Aim
from ...results.published.tables import FINAL_MODELS, paper_name
from ...results.store.records import Subset
from ...search_spaces.candidate import Candidate
from ..render.table import Column, Table, decimals, filled, signed
from ..render.words import count, describe_workload, listed, millions
from ..views.front import cost_columns
from ..views.inspection import hidden_misses, rate_interval
from ..views.outcome import comparisons, contestants_table, describe_interval
from ..views.runs import runs_table
from .elements import Element, Headline, Paragraph, Tile

MOST_STEPS = 2


def answer(report: ReportData, aim: Aim) -> Iterator[Element]:
    if report.best is None:
        within = " within the last search's limits" if report.entries else " yet"
        yield Paragraph(f"No run has finished{within}, so there is nothing to compare.")
        yield runs_table(report.runs, report.protocol, report.metric)
        return
    best = report.entries[(trained := report.best).run.candidate]
    yield from map(Paragraph, report.leaderboard.warnings)
    if best.learnt_nothing:
        return
    threshold = trained.threshold(aim)
    headline = _headline(report, best)
    test = trained.trade_off(Subset.TEST, threshold).chosen
    rates = [
        _rate_tile(test.escapes, "of defective parts get through"),
        _rate_tile(test.false_rejects, "of good parts are rejected"),
    ]
    yield replace(
        headline,
        tiles=[*rates, *headline.tiles],
        sentences=[*hidden_misses(test), *headline.sentences],
        advice=list(islice(next_steps(trained, threshold), MOST_STEPS)),
    )


def rivals(report: ReportData) -> Iterator[Element]:
    if report.best is None or (best := report.entries[report.best.run.candidate]).learnt_nothing:
        return
    if outcome := report.outcome:
        yield contestants_table(outcome, report.leaderboard)
    if any(each not in outcome.contestants for each in report.rivals) if outcome else report.rivals:
        yield _rivals_table(report, best)


def _rate_tile(rate: Rate | None, label: str) -> Tile:
    if rate is None:
        return Tile("Unknown", "how many good parts are rejected", "No test image shows one.")
    detail = f"{rate.count:,} of {rate.images:,} in test; {rate_interval(rate)}"
    return Tile(f"{rate.percent:.1f}%", label, detail)


def _headline(report: ReportData, best: Measured) -> Headline:
    if outcome := report.outcome:
        test, limits = outcome.test, outcome.confirmation.limits
        lead = f"The pick{f', with {limits}' if limits.given else ''}"
        interval = describe_interval(test)
        accuracy = Tile(
            f"{test.estimate:.1f}", f"test {outcome.confirmation.metric.label}", interval
        )
        said = list(comparisons(outcome))
    else:
        lead, label = "The most accurate so far", f"validation {report.metric.label}"
        accuracy = Tile(f"{best.accuracy:.1f}", label, count(best.seeds, "seed"))
        said = list(_how_sure(report, best))
    usual = dict.fromkeys([Candidate(base=best.candidate.base), *FINAL_MODELS])
    trained = {each.network for each in report.entries}
    missing = [str(paper_name(each) or each) for each in usual if each not in trained]
    # `auto` has no rivals, so none is missing from it.
    if missing and (not outcome or outcome.confirmation.rivals):
        said.append(f"Not compared with {listed(missing)}: no finished run under this protocol.")
    tiles = [
        accuracy,
        Tile(millions(best.params), "parameters", f"{best.gflops:.1f} GFLOPs at 640 px"),
    ]
    if best.fps and (frame_rates := report.leaderboard.frame_rates):
        tiles.insert(
            0,
            Tile(
                f"{best.fps:.0f}",
                "FPS",
                f"at {describe_workload(best.workload)} on {frame_rates.setup.hardware}",
            ),
        )
    paper = paper_name(best.candidate)
    lead += f" ({paper} in the papers)" if paper else ""
    return Headline(lead=lead, name=str(best.candidate), tiles=tiles, sentences=said)


def _how_sure(report: ReportData, best: Measured) -> Iterator[str]:
    others = [entry for entry in report.leaderboard.entries if entry is not best]
    noise = report.leaderboard.noise
    if not others:
        yield "It is the only architecture that has finished, so there is nothing to compare."
        return
    if noise:
        tied = sum(best.is_tied_with(other, noise) for other in others)
        yield f"Seed noise cannot tell it from {tied:,} of the {count(len(others), 'other')}."
    yield (
        f"No search has confirmed it, and the best of {len(others) + 1:,} is partly luck. "
        "A search with --confirm 3 tests its finalists on fresh seeds."
    )


def _rivals_table(report: ReportData, best: Measured) -> Table:
    rows = [
        vars(entry)
        | {
            "architecture": entry.candidate,
            "difference": None if entry is best else entry.accuracy - best.accuracy,
        }
        for entry in (best, *map(report.entries.__getitem__, report.rivals))
    ]
    columns = [
        Column("architecture", "architecture"),
        Column("paper", "in the papers"),
        Column("seeds", "seeds", str),
        Column("accuracy", report.metric.label, decimals(1), best=max),
        Column("difference", "Δ", signed),
        *cost_columns(published=False),
    ]
    return Table(
        title=f"Beside its rivals: validation {report.metric.label}, over all seeds",
        columns=filled(columns, rows),
        rows=rows,
    )
