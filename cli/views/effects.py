"""A grid's effects, and what it could not have told."""

from collections.abc import Iterator

from ...results.analysis.ablation import Ablation, Sensitivity
from ...results.stats.effects import Effect
from ...search_spaces.contrasts import Contrast
from ..render.table import Column, Row, Table, decimals, filled, signed
from ..render.words import SUBSET_WORDS


def effects_table(ablation: Ablation) -> Table:
    terms = ablation.terms
    rows = [_row(ablation, contrast, effect, terms) for contrast, effect in ablation.effects]
    columns = [
        Column("term", "term"),
        Column("estimate", "effect", signed),
        Column("_interval", "95% interval", lambda ends: " to ".join(map(signed, ends))),
        Column("verdict", "verdict"),
        Column("detectable", "detectable", decimals(1)),
        Column("comparisons", "pairs", str),
    ]
    grid, measure = ablation.grid, f"{SUBSET_WORDS[ablation.subset]} {ablation.metric.label}"
    return Table(
        title=f"{grid.name}: effects, in points of {measure}",
        printed_title=f"Effects, in points of {measure}" if grid.description else "",
        columns=filled(columns, rows),
        rows=rows,
        notes=list(_notes(ablation, terms)),
    )


def _row(ablation: Ablation, contrast: Contrast, effect: Effect | None, terms: int) -> Row:
    noise = effect.noise if effect else None
    return {
        "grid": ablation.grid.name,
        "term": contrast.term,
        "kind": contrast.kind,
        **{
            field: effect and getattr(effect, field)
            for field in ("estimate", "low", "high", "verdict", "adjusted_p")
        },
        "_interval": effect and effect.interval,
        "detectable": noise and noise.detectable(terms),
        "comparisons": len(contrast.comparisons),
        "seed_variance": noise and noise.seed,
        "image_variance": noise and noise.image,
    }


def _notes(ablation: Ablation, terms: int) -> Iterator[str]:
    found = [(contrast, effect) for contrast, effect in ablation.effects if effect]
    if len(found) < len(ablation.effects):
        yield "A term with no figure has lost all its pairs of rows to failed or unfinished runs."
    if any(contrast.kind == "row" for contrast, _ in found):
        yield f"A term that names a row is its difference from {ablation.grid.baseline_name}."
    if any(contrast.kind == "interaction" for contrast, _ in found):
        yield "A × B is how much more A is worth with B than without it."
    if sensitivity := ablation.sensitivity:
        yield from _power(sensitivity, ablation.seeds, ablation.protocol.settings.folds)
    elif found and all(ablation.learnt_nothing(contrast.weights()) for contrast, _ in found):
        yield "No verdicts: too little was learnt to compare these rows."
    elif ablation.seeds == 1:
        yield (
            "No verdicts: one seed cannot show how far a score moves by chance, and that is often "
            "as far as these effects. Use --seeds 3."
        )
    elif found:
        yield (
            "No verdicts: these runs show nothing of the seed noise. Too few have finished, or "
            "their scores do not vary."
        )
    if any(effect.lost_to_holm for _, effect in found):
        yield (
            f"Verdicts allow for asking {terms} questions at once (Holm), so an interval can miss "
            "zero and still get none."
        )


def _power(sensitivity: Sensitivity, runs: int, folds: int) -> Iterator[str]:
    now, more_seeds, more_images = sensitivity
    yield (
        f"This grid would detect an effect of about {now:.1f} points four times in five; "
        "“can't tell” does not rule out a smaller one."
    )
    if more_seeds is None or more_images is None:
        yield (
            "The intervals allow for the training images that folds share. More --folds would "
            "narrow them most."
        )
        return
    seeds = f"{2 * runs // folds} seeds for each fold" if folds else f"{2 * runs} seeds"
    yield (
        f"More {'seeds' if more_seeds <= more_images else 'images'} would help most: that figure "
        f"would be {more_seeds:.1f} with {seeds}, and {more_images:.1f} with twice the "
        "images in the split."
    )
