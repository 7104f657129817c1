"""What the search of a named space will train, as far as that is known before it starts."""

from dataclasses import replace
from itertools import cycle, islice

from ...results.store.records import SCREENING_SEED
from ...search_spaces.candidate import Candidate
from ..execution.plan import SearchPlan
from ..execution.timing import untimed
from .finalists import Promotion
from .screening import Screening
from .short_rung import promoted_of, with_promoted

TYPICAL_CANDIDATES = 4  # drawn from the space, to stand in for those that Optuna will propose


def plan_search(whole: Promotion, short: Screening | None) -> SearchPlan:
    promotion = with_promoted(short, whole)
    screening, experiment = promotion.screening, promotion.screening.experiment
    short_runs = short.plan().to_train if short else 0
    first = (replace(screening, promoted=()) if short_runs else screening).plan()
    wanted = [(candidate, SCREENING_SEED) for candidate in (*first.reused, *first.queued)]
    missing = wanted[len(first.reused) :]
    typical = screening.sample(TYPICAL_CANDIDATES) or first.queued or first.reused
    if first.to_train or short_runs or (promotion.goal.limits.fps and any(untimed(experiment))):
        confirming = promotion.stand_ins(typical)
    else:
        confirmation = promotion.confirmation()
        wanted += confirmation.runs if confirmation else []
        missing += (fresh := promotion.missing(confirmation))
        confirming = [candidate for candidate, _ in fresh]
    short_epochs = short.experiment.protocol.settings.epochs if short else 0
    to_promote = promoted_of(short) if short and short_runs else 0

    def stand_ins(count: int) -> list[Candidate]:
        return list(islice(cycle(typical), count))

    return SearchPlan(
        experiment=experiment,
        wanted=wanted,
        missing=missing,
        phases=[
            [each.plus(f"epochs={short_epochs}") for each in stand_ins(short_runs)],
            [*first.queued, *stand_ins(first.to_propose + to_promote)],
            confirming,
        ],
        at_once=experiment.devices.slots,
        goal=promotion.goal,
        reused=first.reused,
        to_propose=first.to_propose,
        to_promote=to_promote,
        short_epochs=short_epochs,
        exhausts_space=(whole.screening.plan() if short else first).exhausts_space,
        fresh_seeds=promotion.seeds,
    )
