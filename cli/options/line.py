"""The options of every command that sets a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...results.metrics.thresholds import Aim
from .. import options


@dataclass(frozen=True, kw_only=True)
class Line:
    min_recall: options.MinRecall = None
    max_false_rejects: options.MaxFalseRejects = None
    good_folders: options.GoodParts = None

    @property
    def aim(self) -> Aim:
        return Aim(self.min_recall, self.max_false_rejects)

    @property
    def good(self) -> Sequence[str]:
        return self.good_folders or ()
