"""What it takes to do the work again."""

from collections import Counter
from collections.abc import Iterator

from ...results.analysis.report_data import ReportData
from ...results.store.records import Status, Subset
from ...search_spaces.model_file import is_model_file
from ..render.table import Column, Table
from ..render.words import count, describe, describe_frame_rates, describe_recipe, duration, listed
from .elements import Code, Collapsed, Element, Heading

MOST_FAILURES = 20


def repeating(report: ReportData) -> Iterator[Element]:
    protocol, ledger = report.protocol, report.workspace.ledger
    if commands := ledger.commands(protocol.key):
        yield from (Heading("Commands"), Code("\n".join(commands)))
    rows = [{"what": what, "value": value} for what, value in _facts(report)]
    yield Table(title="Conditions", columns=[Column("what", ""), Column("value", "")], rows=rows)
    settings = protocol.settings.model_dump(mode="json")
    recipe = "\n".join(
        f"{name}: {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
    )
    yield Collapsed("The whole recipe, as a file for --recipe", Code(recipe))
    failed = [run for run in report.runs if run.status is Status.FAILED]
    if failed and report.best:
        yield Table(
            title="Failed runs",
            columns=[
                Column("architecture", "architecture"),
                Column("seed", "seed", str),
                Column("cause", "cause"),
            ],
            rows=[vars(run) | {"architecture": run.candidate} for run in failed[:MOST_FAILURES]],
        )


def _facts(report: ReportData) -> Iterator[tuple[str, str]]:
    protocol, runs, ledger = report.protocol, report.runs, report.workspace.ledger
    split = ledger.split_of(protocol)
    subsets = Counter(split.subsets.values())
    yield "Data", f"{protocol.data_name}, fingerprint {protocol.data}"
    yield "Classes", ", ".join(protocol.classes)
    sizes = " / ".join(f"{subsets[subset]:,} {subset}" for subset in Subset)
    yield "Split", ". ".join([f"{sizes} images, fingerprint {protocol.split}", *split.story])
    for kind, images in split.leaks.items():
        yield "", f"{kind}: {len(images):,}"
    yield "Recipe", f"{describe_recipe(protocol)}, {protocol.precision}"
    for name, revision in protocol.plugins.items():
        yield "Model file" if is_model_file(name) else "Plug-in", f"{name}, revision {revision}"
    fates = listed(f"{n:,} {status}" for status, n in Counter(run.status for run in runs).items())
    yield "Runs", f"{fates}; {duration(sum(run.seconds for run in runs))} of training in all"
    for environment, number in Counter(
        tuple(r.environment.items()) for r in runs if r.environment
    ).items():
        (_, hardware), *versions = environment
        libraries = ", ".join(f"{name} {version}" for name, version in versions)
        yield "Trained on", f"{hardware}; {libraries} ({count(number, 'run')})"
    if frame_rates := report.leaderboard.frame_rates:
        yield "Timed", describe_frame_rates(frame_rates, (run.workload for run in runs))
    yield "Protocol", protocol.key
    for other in (each for each in ledger.protocols() if each.key != protocol.key):
        yield "Not shown", f"--protocol {other.key}: {describe(other)}"
