"""A finished run that has been chosen for use, with its detections and its threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...search_spaces.errors import InputError
from ...search_spaces.settings import Settings
from ..metrics.inspection import TradeOff
from ..metrics.matching import Evaluation
from ..metrics.thresholds import NO_AIM, Aim, Threshold, best_f1
from ..store.records import Protocol, Run, Subset
from ..store.workspace import Workspace
from .warnings import REMEDY, learning_warnings


@dataclass(frozen=True, kw_only=True)
class Trained:
    workspace: Workspace
    protocol: Protocol
    run: Run
    reason_chosen: str
    # Its detections in good parts that were not in its data. They count for no mAP.
    more_good: Mapping[Subset, Evaluation] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.protocol.settings_of(self.run)

    def evaluation(self, subset: Subset) -> Evaluation:
        return self.workspace.read_evaluation(self.run, subset)

    def with_more_good(self, subset: Subset) -> Evaluation:
        return self.evaluation(subset).joined(self.more_good.get(subset))

    def threshold(self, aim: Aim = NO_AIM) -> Threshold:
        return Threshold.set_on(self.with_more_good(Subset.VAL), self.settings.conf, aim)

    def trade_off(self, subset: Subset, threshold: Threshold) -> TradeOff:
        return TradeOff.of(self.with_more_good(subset), threshold, self.settings.conf)

    @property
    def box_threshold(self) -> float:
        """That of the best F1, for judging boxes and not parts."""
        return best_f1(self.evaluation(Subset.VAL), self.settings.conf)

    def check_learnt(self) -> None:
        """Refuse a run whose threshold would call every part good, or every part defective."""
        if warnings := learning_warnings([self.run]):
            raise InputError(warnings[0])
        found = self.evaluation(Subset.VAL)
        if not found.hit[found.confidence > self.box_threshold, 0].any():
            raise InputError(
                f"Run {self.run.id} of {self.run.candidate} learnt nothing: at its best threshold, "
                f"it finds no defect in the validation images. {REMEDY}"
            )
