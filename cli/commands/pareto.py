from typing import Annotated

from rich.text import Text
from typer import Option

from ...results.confirmation import pick
from ...results.front import Axis
from ...results.ledger import Ledger
from ...results.records import Protocol
from ...results.standings import standings
from ...results.target import Target
from .. import options
from ..reading import Reading
from ..views.formats import Format
from ..views.front import front_columns
from ..views.published import print_published
from ..views.standings import Section, print_standings


def pareto(
    *,
    against: Annotated[
        Axis | None, Option(help="One cost to take the front on. Default: params and fps together.")
    ] = None,
    published: Annotated[
        bool, Option("--published", help="Draw the papers' own comparison tables instead.")
    ] = False,
    target_file: options.TargetFile = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Print the Pareto front of every finished run: accuracy against size and speed."""
    metric = reading.metric
    if published:
        print_published(metric, against, output)
    elif protocol := reading.choose_protocol():
        ledger, imgsz = reading.workspace.ledger, protocol.settings.imgsz
        speeds = (
            Target.load(target_file).speeds_at(imgsz, protocol.plugins) if target_file else None
        )
        found = standings(ledger, protocol, metric, speeds=speeds)
        print_standings(found, against, output, _last_pick(ledger, protocol))
    else:
        reading.print_no_runs(front_columns(metric), output)


def _last_pick(ledger: Ledger, protocol: Protocol) -> Section | None:
    contest = ledger.contest(protocol.key)
    runs = contest and (ledger.run(protocol.run_id(*each)) for each in contest.runs)
    if not (contest and runs and (winner := pick(contest, filter(None, runs)))):
        return None
    within = f" with {contest.limits}" if contest.limits.given else ""
    line = f"The last search's pick{within}: {winner}"
    return Section([line], {"pick": {"architecture": str(winner)}}, Text(line))
