"""How a report starts: which detector, how it compares, and how sure that is."""

from collections.abc import Iterator

from ...results.analysis.leaderboard import Measured
from ...results.analysis.report_data import ReportData
from ...results.metrics.thresholds import Inspection
from ...results.published.tables import FINAL_MODELS, paper_name
from ...results.store.records import Run, Subset
from ...search_spaces.candidate import Candidate
from ..render.table import Column, Table, decimals, filled, signed
from ..render.words import count, describe_workload, listed, millions
from ..views.front import cost_columns
from ..views.inspection import NO_GOOD_IMAGES, describe_threshold
from ..views.outcome import comparisons, contestants_table, describe_interval
from ..views.runs import runs_table
from .elements import Element, Headline, Paragraph, Tile


def answer(report: ReportData, min_recall: float | None) -> Iterator[Element]:
    if report.best is None:
        within = " within the last search's limits" if report.entries else " yet"
        yield Paragraph(f"No run has finished{within}, so there is nothing to compare.")
        yield runs_table(report.runs, report.protocol, report.metric)
        return
    best = report.entries[(trained := report.best).run.candidate]
    yield from map(Paragraph, report.leaderboard.warnings)
    if best.learnt_nothing:
        return
    yield _headline(report, best)
    if outcome := report.outcome:
        yield contestants_table(outcome, report.leaderboard)
    if any(each not in outcome.contestants for each in report.rivals) if outcome else report.rivals:
        yield _rivals_table(report, best)
    inspection = Inspection.of(trained.evaluation(Subset.TEST), trained.threshold(min_recall))
    yield _line_table(inspection, trained.run)


def _line_table(inspection: Inspection, run: Run) -> Table:
    rates = {
        "defective, but passed": inspection.escapes,
        "good, but rejected": inspection.false_rejects,
    }
    aim = f" --min-recall {recall:g}" if (recall := inspection.threshold.min_recall) else ""
    threshold = describe_threshold(inspection.threshold)
    return Table(
        title="On the line: the test images, one by one",
        columns=[
            Column("what", "images"),
            Column("count", "count", decimals(0)),
            Column("images", "out of", decimals(0)),
            Column("percent", "rate", "{:.1f}%".format),
            Column("ends", "95% interval", lambda ends: "{:.1f} to {:.1f}%".format(*ends)),
        ],
        rows=[
            {"what": what, **vars(rate), "ends": (rate.low, rate.high)}
            for what, rate in rates.items()
            if rate
        ],
        notes=[
            f"For seed {run.seed}, as 'fmsd export {run.id}{aim}' writes it. {threshold}",
            *([] if inspection.false_rejects else [NO_GOOD_IMAGES]),
        ],
    )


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
    if missing := [str(paper_name(each) or each) for each in usual if each not in trained]:
        said.append(f"Not compared with {listed(missing)}: no finished run under this protocol.")
    tiles = [
        accuracy,
        Tile(millions(best.params), "parameters"),
        Tile(f"{best.gflops:.1f}", "GFLOPs", "at 640 px"),
    ]
    if best.fps and (frame_rates := report.leaderboard.frame_rates):
        tiles.append(
            Tile(
                f"{best.fps:.0f}",
                "FPS",
                f"at {describe_workload(best.workload)} on {frame_rates.setup.hardware}",
            )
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
