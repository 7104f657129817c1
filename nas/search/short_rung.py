"""The short runs with which the search of a named space begins."""

from dataclasses import replace

from ...results.analysis.promotion import by_front
from ...results.store.records import SCREENING_SEED
from ...search_spaces.ladder import GROWTH
from .finalists import Promotion, ranked
from .screening import Screening

LEAST_PROMOTED = 6


def short_rung(last: Screening) -> Screening | None:
    """None where it would save little. Candidates that have had a whole run need no short one."""
    experiment, whole = last.experiment, last.experiment.protocol.settings.epochs
    epochs = max(whole // GROWTH, experiment.shortest_budget)
    if 2 * epochs > whole or {"epochs", "steps_per_epoch"} & last.constraints.space.options.keys():
        return None
    shorter, done = experiment.with_settings(epochs=epochs), last.plan().reused
    skipped = {c for c in done if c not in last.papers and not shorter.run(c, SCREENING_SEED)}
    trials = len(last.sample(last.trials)) - len(skipped)
    if trials * epochs + LEAST_PROMOTED * whole >= trials * whole:
        return None
    skipped.update(last.papers)
    return replace(
        last, experiment=shorter, trials=trials, with_papers=False, skipped=frozenset(skipped)
    )


def with_promoted(short: Screening | None, promotion: Promotion) -> Promotion:
    """Its screening takes only those that the short rung promotes, as that stands now."""
    if short is None:
        return promotion
    board = ranked(short.experiment, promotion.goal, short.is_trial)
    promoted = [each.candidate for each in by_front(board)[: promoted_of(short)]]
    ids = (board.protocol.run_id(each.candidate, SCREENING_SEED) for each in board.entries)
    screening = replace(promotion.screening, trials=0, promoted=promoted)
    return replace(promotion, screening=screening, shorter_runs=tuple(ids))


def promoted_of(short: Screening) -> int:
    return max(short.trials // GROWTH, LEAST_PROMOTED)
