"""The one error that is the user's to fix."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches


class InputError(Exception):
    """Bad input. The message names the cause and the fix, and is shown without a traceback."""


def unknown(kind: str, word: str, choices: Iterable[str]) -> InputError:
    """The refusal of a word, with the nearest valid one and all the others."""
    valid = list(choices)
    # Of equally close words, the first is the most usual one.
    close = [each for each in valid if get_close_matches(word, [each])]
    nearest = sorted(close, key=lambda each: -SequenceMatcher(None, each, word).ratio())
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {kind} '{word}'.{hint} Choose from: {', '.join(valid)}.")
