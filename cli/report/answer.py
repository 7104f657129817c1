"""How a report starts: which detector, how it compares, and how sure that is."""

from collections.abc import Iterator

from ...results.findings import Findings
from ...results.inspection import Inspection
from ...results.published import FINAL_MODELS, paper_name
from ...results.records import Run, Side
from ...results.standings import Measured
from ...search_spaces.architecture import Architecture
from ..views.front import cost_columns
from ..views.inspection import NO_GOOD_IMAGES, describe_threshold
from ..views.outcome import comparisons, contestants_table
from ..views.runs import runs_table
from ..views.table import Column, Table, decimals, filled, signed
from ..views.words import count, listed, millions
from .parts import Paragraph, Part, Tile, Verdict


def answer(findings: Findings, min_recall: float | None) -> Iterator[Part]:
    if findings.best is None:
        yield Paragraph("No run has finished yet, so there is nothing to compare.")
        yield runs_table(findings.runs, findings.protocol, findings.metric)
        return
    best = findings.entries[findings.best]
    yield from map(Paragraph, findings.standings.warnings)
    if best.learnt_nothing:
        return
    yield _verdict(findings, best)
    if outcome := findings.outcome:
        yield contestants_table(outcome, findings.standings)
    if any(each not in outcome.runs for each in findings.rivals) if outcome else findings.rivals:
        yield _rivals_table(findings, best)
    trained = findings.trained(findings.name_of(best.architecture))
    inspection = Inspection.of(trained.evaluation(Side.TEST), trained.threshold(min_recall))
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


def _verdict(findings: Findings, best: Measured) -> Verdict:
    if outcome := findings.outcome:
        test, limits = outcome.test, outcome.contest.limits
        lead = f"The pick{f', with {limits}' if limits.given else ''}"
        interval = f"95% interval {test.low:.1f} to {test.high:.1f}" if test.noise else "one seed"
        accuracy = Tile(f"{test.estimate:.1f}", f"test {outcome.contest.metric.label}", interval)
        said = list(comparisons(outcome))
    else:
        lead, label = "The most accurate so far", f"validation {findings.metric.label}"
        accuracy = Tile(f"{best.accuracy:.1f}", label, count(best.seeds, "seed"))
        said = list(_how_sure(findings, best))
    usual = dict.fromkeys([Architecture(base=best.architecture.base), *FINAL_MODELS])
    if missing := [str(paper_name(each) or each) for each in usual if each not in findings.entries]:
        said.append(f"Not compared with {listed(missing)}: no finished run under this protocol.")
    tiles = [
        accuracy,
        Tile(millions(best.params), "parameters"),
        Tile(f"{best.gflops:.1f}", "GFLOPs", "at 640 px"),
    ]
    if best.fps and (speeds := findings.standings.speeds):
        tiles.append(
            Tile(f"{best.fps:.0f}", "FPS", f"at {speeds.bench.imgsz} px on {speeds.bench.hardware}")
        )
    paper = paper_name(best.architecture)
    lead += f" ({paper} in the papers)" if paper else ""
    return Verdict(lead=lead, name=str(best.architecture), tiles=tiles, sentences=said)


def _how_sure(findings: Findings, best: Measured) -> Iterator[str]:
    others, noise = findings.standings.entries[1:], findings.standings.noise
    if not others:
        yield "It is the only architecture that has finished, so there is nothing to compare."
        return
    if noise:
        tied = sum(noise.ties(best, other) for other in others)
        yield f"Seed noise cannot tell it from {tied:,} of the {count(len(others), 'other')}."
    yield (
        f"No search has confirmed it, and the best of {len(others) + 1:,} is partly luck. "
        "A search with --confirm 3 tests its finalists on fresh seeds."
    )


def _rivals_table(findings: Findings, best: Measured) -> Table:
    rows = [
        vars(entry) | {"difference": None if entry is best else entry.accuracy - best.accuracy}
        for entry in (best, *map(findings.entries.__getitem__, findings.rivals))
    ]
    columns = [
        Column("architecture", "architecture"),
        Column("paper", "in the papers"),
        Column("seeds", "seeds", str),
        Column("accuracy", findings.metric.label, decimals(1), best=max),
        Column("difference", "Δ", signed),
        *cost_columns(published=False),
    ]
    return Table(
        title=f"Beside its rivals: validation {findings.metric.label}, over all seeds",
        columns=filled(columns, rows),
        rows=rows,
    )
