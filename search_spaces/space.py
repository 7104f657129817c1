"""A space: the choices that a search may make."""

import math
import random
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

from .bases import base_of
from .candidate import Candidate, fuses_away, levels_of, refusal_of, slots_in
from .errors import InputError
from .files import Catalogue, blaming, validate
from .settings import CANDIDATE_SETTINGS, INPUT_SETTINGS
from .slots import DEPTH, LEVELS, STOCK, Choice, slot_order
from .space_file import EACH, Options, SpaceFile

SPACES = Catalogue("space")
BASE = "base"

# Picks one of the options of a named decision: Optuna, a random generator or a fixed answer.
Chooser = Callable[[str, Sequence[str]], str]


class Decision(NamedTuple):
    """Slots that all take the same one of some options."""

    slots: tuple[str, ...]
    options: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Space:
    """The base and the levels are chosen first, since they decide which other slots there are."""

    description: str = ""
    bases: tuple[str, ...]
    options: Options
    published_rows: bool = True
    # For each model file that has been built, the slots that it turned out not to have.
    absent: Mapping[str, Container[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, name_or_file: str, also: Sequence[str] = ()) -> Self:
        """Call this once plug-ins are loaded."""
        content = SPACES.read(name_or_file, also)
        with blaming(name_or_file):
            return cls.of(content, Path(name_or_file).parent)

    @classmethod
    def of(cls, content: Mapping[str, Any], folder: Path | None = None) -> Self:
        file = validate(SpaceFile, content)
        space = cls(
            description=file.description,
            bases=file.bases(folder),
            options=file.options(),
            published_rows=file.published_rows,
        )
        space._check_places()
        for base, levels in space._decisions:
            skeleton = Candidate(base, ((LEVELS, levels),))
            with blaming("fixed"):
                skeleton.plus(*file.fixed)
        return space

    def without(self, choices: Container[Choice]) -> Self:
        """With STOCK in the place of each of these choices."""
        options = {
            key: tuple(dict.fromkeys(STOCK if (key, each) in choices else each for each in own))
            for key, own in self.options.items()
        }
        return replace(self, options=options)

    def lacking(self, absent: Mapping[str, Container[str]]) -> Self:
        space = replace(self, absent=absent)
        space._check_places()
        return space

    @cached_property
    def graphs(self) -> Self:
        """With only the choices that change what a candidate costs."""
        free = {
            (key, option)
            for key, options in self.options.items()
            for option in options
            if fuses_away(option) or (key in CANDIDATE_SETTINGS and key not in INPUT_SETTINGS)
        }
        return self.without(free)

    @property
    def fixed_settings(self) -> tuple[Choice, ...]:
        """The training settings that every candidate has, and that a search so does not test."""
        own = ((key, self.options.get(key, ())) for key in CANDIDATE_SETTINGS)
        return tuple((key, options[0]) for key, options in own if len(options) == 1)

    def decisions(self, candidate: Candidate) -> dict[str, tuple[str, ...]]:
        """All that there are for this one's base and levels. A name always has the same options."""
        own = self._decisions[candidate.base, candidate.option(LEVELS)]
        return self._first_decisions | {name: each.options for name, each in own.items()}

    def draw(self, choose: Chooser) -> Candidate:
        base, levels = (choose(*decision) for decision in self._first_decisions.items())
        choices = [(LEVELS, levels)]
        for name, (slots, options) in self._decisions[base, levels].items():
            choices += product(slots, [choose(name, options)])
        return Candidate(base, tuple(choices))

    def answers(self, candidate: Candidate) -> dict[str, str]:
        """Those that make `draw` return this candidate, if any do."""
        base, levels, chosen = candidate.base, candidate.option(LEVELS), dict(candidate.choices)
        own = self._decisions[base, levels].items()
        later = {name: chosen.get(each.slots[0], STOCK) for name, each in own}
        return {BASE: base, LEVELS: levels, **later}

    def neighbours(self, centre: Candidate, rng: random.Random) -> Iterator[Candidate]:
        """The candidates that differ from this one in a single answer, in a random order."""
        own, decisions = self.answers(centre), self.decisions(centre).items()
        moves = [{name: o} for name, options in decisions for o in options if o != own[name]]
        return (self._with(own | move) for move in rng.sample(moves, len(moves)))

    @cached_property
    def examples(self) -> list[Candidate]:
        """For each option of each decision, a candidate that takes it."""
        found = (
            self._with({BASE: base, LEVELS: levels} | answer)
            for (base, levels), decisions in self._decisions.items()
            for answer in ({}, *({n: o} for n, each in decisions.items() for o in each.options))
        )
        return list(dict.fromkeys(found))

    @property
    def size(self) -> int:
        counts = ([len(each.options) for each in own.values()] for own in self._decisions.values())
        return sum(map(math.prod, counts))

    def __iter__(self) -> Iterator[Candidate]:
        for (base, levels), decisions in self._decisions.items():
            for options in product(*(each.options for each in decisions.values())):
                answers = dict(zip(decisions, options, strict=True))
                yield self._with({BASE: base, LEVELS: levels} | answers)

    def __contains__(self, candidate: Candidate) -> bool:
        if (candidate.base, candidate.option(LEVELS)) not in self._decisions:
            return False
        return self._with(self.answers(candidate)) == candidate

    def _with(self, answers: Mapping[str, str]) -> Candidate:
        def choose(name: str, options: Sequence[str]) -> str:
            return answers[name] if answers.get(name) in options else options[0]

        return self.draw(choose)

    @cached_property
    def _first_decisions(self) -> dict[str, tuple[str, ...]]:
        return {BASE: self.bases, LEVELS: self.options.get(LEVELS, (STOCK,))}

    @cached_property
    def _decisions(self) -> dict[tuple[str, str], dict[str, Decision]]:
        """For each base and levels. A choice applies only where there is a place for it."""
        order = slot_order()
        return {
            (base, levels): dict(
                sorted(self._placed(base, levels), key=lambda each: order.index(each[1].slots[0]))
            )
            for base, levels in product(*self._first_decisions.values())
        }

    def _placed(self, base: str, option: str) -> Iterator[tuple[str, Decision]]:
        levels, taken = levels_of(option), {LEVELS}

        def places(key: str) -> list[str]:
            slots = (slot for word in key.split(",") for slot in slots_in(word, base, levels))
            present = (slot for slot in slots if slot not in self.absent.get(base, ()))
            return [slot for slot in present if refusal_of(slot, base, levels) is None]

        for key, options in self.options.items():
            if key == DEPTH:
                own = tuple(dict.fromkeys(map(base_of(base).effective_depth, options)))
                yield key if own == options else f"{key} of {base}", Decision((key,), own)
            elif key not in (LEVELS, *EACH) and (slots := places(key)):
                for slot in taken.intersection(slots):
                    raise InputError(f"stages: {slot} stands under two keys. Keep one.")
                taken.update(slots)
                yield key, Decision(tuple(slots), options)
        for key in EACH.keys() & self.options.keys():
            others = (slot for slot in places(EACH[key]) if slot not in taken)
            yield from ((slot, Decision((slot,), self.options[key])) for slot in others)

    def _check_places(self) -> None:
        """Refuse a choice that no base has a place for."""
        for key in self.options:
            for word in key.split(","):
                refusals = [
                    f"{base} has no such place."
                    if slot in self.absent.get(base, ())
                    else refusal_of(slot, base, levels)
                    for base, option in self._decisions
                    for levels in [levels_of(option)]
                    for slot in slots_in(EACH.get(word, word), base, levels)
                ]
                if all(refusals):
                    raise InputError(f"{key}: {refusals[0]}")
