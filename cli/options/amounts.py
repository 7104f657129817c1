"""Counts and lengths of time, as people type them."""

import math
import re

from typer import BadParameter

_NUMBER = r"\d+\.?\d*|\.\d+"
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6}
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_UNIT = r"d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?"
_FEWEST_PARAMETERS = 1000


def parameters(text: str) -> int:
    grouped = r"\d{1,3}(?:[,_]\d{3})+"
    pattern = rf"((?:{_NUMBER})(?:e\d)?)([km]?)|({grouped})"
    match = re.fullmatch(pattern, text.lower().replace(" ", ""))
    if match:
        number, unit, whole = match.groups()
        count = float(number) * _MULTIPLES[unit] if number else float(re.sub("[,_]", "", whole))
        if _FEWEST_PARAMETERS <= count < math.inf:
            return round(count)
    raise BadParameter(f"'{text}' is no number of parameters. Write it as 2.5M or 2500000.")


def seconds(text: str) -> float:
    term, typed = rf"({_NUMBER})({_UNIT})", text.lower().replace(" ", "")
    total = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(term, typed))
    if not (re.fullmatch(f"(?:{term})+", typed) and 0 < total < math.inf):
        raise BadParameter(f"'{text}' is no length of time. Write it as 90s, 45m, 2h or 1h30m.")
    return total


def positive(text: str) -> float:
    if not (re.fullmatch(_NUMBER, text.strip()) and 0 < float(text) < math.inf):
        raise BadParameter(f"'{text}' is no number above zero. Write it as 60 or 6.5.")
    return float(text)


def share(text: str) -> float:
    """`0.98` or `98%`, from zero to one."""
    if match := re.fullmatch(rf"({_NUMBER}) ?(%?)", text.strip()):
        value = float(match[1]) / (100 if match[2] else 1)
        if value <= 1:
            return value
    raise BadParameter(f"'{text}' is no share from 0 to 1. Write it as 0.98 or 98%.")


def recall(text: str) -> float:
    if not (value := share(text)):
        raise BadParameter("A recall of 0 asks for nothing. Write it as 0.98 or 98%.")
    return value
