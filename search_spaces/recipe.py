"""A recipe: how to train, with some settings left to rules that fit them to the data."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Discriminator

from .errors import InputError
from .files import Catalogue, blaming, validate
from .rules import CropRule, DataProfile, EpochsRule, FewDefectsRule, ImageSizeRule, StepsRule
from .settings import (
    A_NUMBER,
    A_RULE,
    AUTO,
    NUMBER_OR_AUTO,
    Auto,
    Count,
    CountOrZero,
    ImageSize,
    PlainSettings,
    Positive,
    Settings,
    SizeOrZero,
    value_of,
)

RECIPES = Catalogue("recipe")
CPU_RECIPE, GPU_RECIPE, SYNTHETIC_RECIPE = "quick", "standard", "smoke"

_NUMBER_OR_RULE = Discriminator(lambda given: (A_RULE if isinstance(given, dict) else A_NUMBER).tag)


class Recipe(PlainSettings):
    description: str = ""
    imgsz: Annotated[
        Annotated[ImageSize, A_NUMBER] | Annotated[ImageSizeRule, A_RULE], _NUMBER_OR_RULE
    ] = 640
    aspect: Annotated[Annotated[Positive, A_NUMBER] | Auto, NUMBER_OR_AUTO] = 1.0
    crop: Annotated[
        Annotated[SizeOrZero, A_NUMBER] | Annotated[CropRule, A_RULE], _NUMBER_OR_RULE
    ] = 0
    epochs: Annotated[
        Annotated[Count, A_NUMBER] | Annotated[EpochsRule, A_RULE], _NUMBER_OR_RULE
    ] = 100
    steps_per_epoch: Annotated[
        Annotated[CountOrZero, A_NUMBER] | Annotated[StepsRule, A_RULE], _NUMBER_OR_RULE
    ] = 0
    few_defects: FewDefectsRule | None = None

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        return validate(cls, content)

    @classmethod
    def load(cls, name_or_file: str) -> Self:
        content = RECIPES.read(name_or_file)
        with blaming(name_or_file):
            return cls.of(content)

    def resolve(self, data: DataProfile, changes: Sequence[str] = ()) -> Settings:
        """Changes come after the rules, as a candidate's do, so that both give the same run."""
        plain = {name: getattr(self, name) for name in PlainSettings.model_fields}
        plain |= self.few_defects.fit(data) if self.few_defects else {}
        settings = Settings(
            imgsz=self.imgsz.fit(data) if isinstance(self.imgsz, ImageSizeRule) else self.imgsz,
            aspect=data.aspect if self.aspect == AUTO else float(self.aspect),
            epochs=1,
            **plain,
        )
        for rule in (self._crops, self._steps, self._epochs):
            settings = settings.model_copy(update=rule(data, settings))
        if "max_det" not in self.model_fields_set:
            settings = settings.room_for(data.most_boxes)
        return settings.model_copy(update=read_changes(changes))

    def _crops(self, data: DataProfile, settings: Settings) -> dict[str, int]:
        if not isinstance(self.crop, CropRule):
            return {"crop": self.crop}
        given = self.model_fields_set & {"large_crop", "tile"}
        return {k: v for k, v in self.crop.fit(data, settings).items() if k not in given}

    def _steps(self, data: DataProfile, settings: Settings) -> dict[str, int]:
        if isinstance(steps := self.steps_per_epoch, StepsRule):
            steps = steps.fit(data, settings)
        return {"steps_per_epoch": steps}

    def _epochs(self, data: DataProfile, settings: Settings) -> dict[str, int]:
        if isinstance(epochs := self.epochs, EpochsRule):
            epochs = epochs.fit(settings.steps_in_epoch(data.training_images))
        return {"epochs": epochs}


def read_changes(changes: Sequence[str]) -> dict[str, Any]:
    """The values of changes of the form `KEY=VALUE`."""
    values = {}
    for change in changes:
        with blaming(f"--set {change}"):
            key, equals, text = map(str.strip, change.partition("="))
            if not equals:
                raise InputError("Write KEY=VALUE, as in epochs=20.")
            values[key] = value_of(key, text)
    return values
