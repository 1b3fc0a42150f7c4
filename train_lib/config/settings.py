"""A config once it is checked and complete. `configs/default.py` holds the default values."""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from randms.train_lib.config import factories
from randms.train_lib.config.overrides import Changes, Config, flatten, nest, override
from randms.train_lib.errors import unknown

MAX_BATCH_SIZE = 2**15

# These do not change what is computed, so they may differ when a run goes on.
FREE = (
    "train.log_every",
    "train.eval_every",
    "train.checkpoint_every",
    "train.resident_mb",
    "train.steps_per_call",
)
# Unset, these are judged from a user's own images. For other images they are:
UNJUDGED: dict[str, Any] = {"augment.flip": True, "augment.exclude": []}

Fraction = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Commas = BeforeValidator(lambda x: [*filter(None, x.split(","))] if isinstance(x, str) else x)


class Section(pydantic.BaseModel):
    """Fields that a section does not declare are options of the factory that it names."""

    model_config = pydantic.ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Choice(Section):
    name: str


class Model(Choice):
    dtype: Literal["float32", "bfloat16"]


NameOrChoice = Annotated[
    Choice, BeforeValidator(lambda x: {"name": x} if isinstance(x, str) else x)
]


class Augment(Choice):
    before: Annotated[tuple[NameOrChoice, ...], Commas]
    then: Annotated[tuple[NameOrChoice, ...], Commas]
    flip: bool | None
    turn: bool | None
    crop: Literal["shift", "resized"]
    pad: pydantic.NonNegativeInt | None
    crop_area: tuple[Fraction, Fraction]
    exclude: Annotated[tuple[str, ...] | None, Commas]
    per_step: bool


class Objective(Choice):
    clean_first: Fraction
    label_smoothing: BelowOne


class Train(Section):
    steps: Annotated[int, Field(gt=0, lt=2**31)]
    epochs: PositiveFloat | Literal["auto"] | None
    batch_size: Annotated[int, Field(gt=0, le=MAX_BATCH_SIZE)]
    accumulate: Annotated[int, Field(gt=0, le=256)]
    sampling: Literal["epochs", "replacement"]
    balance: bool | None
    optimizer: str
    learning_rate: PositiveFloat | None
    schedule: Literal["cosine", "linear", "fixmatch", "randmsaugment", "wemix"]
    warmup: BelowOne
    momentum: BelowOne
    weight_decay: pydantic.NonNegativeFloat
    layer_decay: Annotated[float, Field(gt=0, le=1)]
    clip: PositiveFloat | None
    average_decay: BelowOne
    probe: Annotated[int, Field(ge=0, le=100)]
    temperature: PositiveFloat
    log_every: PositiveInt | None
    eval_every: PositiveInt | None
    checkpoint_every: PositiveInt | None
    steps_per_call: Annotated[int, Field(gt=0, le=1000)] | None
    resident_mb: pydantic.NonNegativeFloat

    @property
    def name(self) -> str:
        return self.optimizer


class Settings(pydantic.BaseModel):
    """What a user asks for, in which None leaves a field to the run; or what a run settled on."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    seed: Annotated[int, Field(ge=0, lt=2**32)]
    data: dict[str, Any]  # The arguments of `data.load`.
    model: Model
    augment: Augment
    objective: Objective
    train: Train

    def fields(self) -> dict[str, Any]:
        """Every value by its dotted path, as JSON has it."""
        return flatten(self.model_dump(mode="json"))

    def deciding(self) -> dict[str, Any]:
        """The fields that decide a run's result."""
        free = (*FREE, "train.steps") if self.train.epochs else FREE
        return {path: value for path, value in self.fields().items() if path not in free}

    def replace(self, values: Changes) -> "Settings":
        """With these values, and no other change."""
        return _complete(nest(flatten(self.model_dump()) | dict(values)))


def resolve(config: Config) -> Settings:
    """Checks `config`, and fills in every default, those of the factories that it names too."""
    settings = _complete(override(config, {}))
    return settings if settings.train.epochs else with_intervals(settings)


def with_intervals(settings: Settings) -> Settings:
    """With the intervals that are unset following the number of steps."""
    train = settings.train
    usual = {
        "log_every": min(train.steps // 50, 1000),
        "eval_every": train.steps // 10,
        "checkpoint_every": min(train.steps // 10, 5000),
    }
    intervals = {name: getattr(train, name) or max(steps, 1) for name, steps in usual.items()}
    return settings.model_copy(update={"train": train.model_copy(update=intervals)})


def _complete(fields: dict[str, Any]) -> Settings:
    given = _validate(fields)
    fields = given.model_dump()
    fields["data"] = factories.complete("data", "", given.data)
    for section in factories.KINDS:
        fields[section] |= _options(section, getattr(given, section))
    for chain in ("before", "then"):
        choices = getattr(given.augment, chain)
        fields["augment"][chain] = [{"name": c.name, **_options("augment", c)} for c in choices]
    return _validate(fields)


def _options(section: str, choice: Choice | Train) -> dict[str, Any]:
    fields = tuple(type(choice).model_fields)
    return factories.complete(section, choice.name, choice.options, fields=fields)


def _validate(fields: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if first["type"] != "extra_forbidden":
            raise factories.explain(error) from None
        raise unknown("config field", first["loc"][-1], Settings.model_fields) from None
