"""What it takes to do the work again."""

from collections import Counter
from collections.abc import Iterator

from ...results.findings import Findings
from ...results.records import Side, Status
from ..views.table import Column, Table
from ..views.words import count, describe, describe_recipe, describe_speeds, duration, listed
from .parts import Code, Folded, Heading, Part

MOST_FAILURES = 20


def repeating(findings: Findings) -> Iterator[Part]:
    protocol, ledger = findings.protocol, findings.workspace.ledger
    if commands := ledger.commands(protocol.key):
        yield from (Heading("Commands"), Code("\n".join(commands)))
    rows = [{"what": what, "value": value} for what, value in _facts(findings)]
    yield Table(title="Conditions", columns=[Column("what", ""), Column("value", "")], rows=rows)
    settings = protocol.settings.model_dump(mode="json")
    recipe = "\n".join(
        f"{name}: {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
    )
    yield Folded("The whole recipe, as a file for --recipe", Code(recipe))
    failed = [run for run in findings.runs if run.status is Status.FAILED]
    if failed and findings.best:
        yield Table(
            title="Failed runs",
            columns=[
                Column("architecture", "architecture"),
                Column("seed", "seed", str),
                Column("cause", "cause"),
            ],
            rows=list(map(vars, failed[:MOST_FAILURES])),
        )


def _facts(findings: Findings) -> Iterator[tuple[str, str]]:
    protocol, runs, ledger = findings.protocol, findings.runs, findings.workspace.ledger
    split = ledger.split_of(protocol)
    sides = Counter(split.sides.values())
    yield "Data", f"{protocol.data_name}, fingerprint {protocol.data}"
    yield "Classes", ", ".join(protocol.classes)
    sizes = " / ".join(f"{sides[side]:,} {side}" for side in Side)
    yield "Split", ". ".join([f"{sizes} images, fingerprint {protocol.split}", *split.story])
    for kind, images in split.leaks.items():
        yield "", f"{kind}: {len(images):,}"
    yield "Recipe", f"{describe_recipe(protocol)}, {protocol.precision}"
    for name, revision in protocol.plugins.items():
        yield "Plug-in", f"{name}, revision {revision}"
    fates = listed(f"{n:,} {status}" for status, n in Counter(run.status for run in runs).items())
    yield "Runs", f"{fates}; {duration(sum(run.seconds for run in runs))} of training in all"
    for environment, number in Counter(
        tuple(r.environment.items()) for r in runs if r.environment
    ).items():
        (_, hardware), *versions = environment
        libraries = ", ".join(f"{name} {version}" for name, version in versions)
        yield "Trained on", f"{hardware}; {libraries} ({count(number, 'run')})"
    if speeds := findings.standings.speeds:
        yield "Timed", describe_speeds(speeds)
    yield "Protocol", protocol.key
    for other in (each for each in ledger.protocols() if each.key != protocol.key):
        yield "Not shown", f"--protocol {other.key}: {describe(other)}"
