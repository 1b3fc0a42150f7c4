"""What a user asks for, and what that resolves to. `configs/default.py` has the default values."""

from typing import Annotated, Any, Literal, Self, get_args

import pydantic
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from randms.train_lib.config import factories
from randms.train_lib.config.overrides import Changes, flatten, nest
from randms.train_lib.errors import unknown

MAX_BATCH_SIZE = 2**15

# These do not change what is computed, so they may differ when a run goes on.
FREE = (
    "train.log_every",
    "train.eval_every",
    "train.checkpoint_every",
    "train.resident_mb",
    "train.steps_per_call",
    "train.keep_checkpoints",
)
# Unset, these are chosen from a user's own images. For other images they are:
USUAL: dict[str, Any] = {"augment.flip": True, "augment.exclude": []}

Fraction = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Steps = Annotated[int, Field(gt=0, lt=2**31)]
Stage = Literal["readout", "probe", "tune", "refit", "propagate", "cross_validate", "calibrate"]
Commas = BeforeValidator(lambda x: [*filter(None, x.split(","))] if isinstance(x, str) else x)


class Section(pydantic.BaseModel):
    """Fields that a section does not declare are options of the factory that it names."""

    model_config = pydantic.ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Choice(Section):
    name: str


class Network(Choice):
    dtype: Literal["float32", "bfloat16"]
    scales: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1)] | None
    partner: str | None
    partner_card: dict[str, Any] | None


NameOrChoice = Annotated[
    Choice, BeforeValidator(lambda x: {"name": x} if isinstance(x, str) else x)
]


class Augment(Choice):
    before: Annotated[tuple[NameOrChoice, ...], Commas]
    then: Annotated[tuple[NameOrChoice, ...], Commas]
    flip: bool | None
    turn: bool
    crop: Literal["shift", "resized"]
    pad: pydantic.NonNegativeInt | None
    crop_area: tuple[Fraction, Fraction]
    exclude: Annotated[tuple[str, ...] | None, Commas]
    per_step: bool


class Objective(Choice):
    clean_first: Fraction
    label_smoothing: BelowOne
    class_prior: Annotated[tuple[PositiveFloat, ...] | None, Commas]


class Train(Section):
    stages: Annotated[tuple[Stage, ...] | None, Commas]
    steps: Steps | None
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
    teacher: str | None
    teacher_views: Annotated[int, Field(ge=0, le=10**6)]
    temperature: PositiveFloat
    log_every: PositiveInt | None
    eval_every: PositiveInt | None
    checkpoint_every: PositiveInt | None
    keep_checkpoints: bool
    steps_per_call: Annotated[int, Field(gt=0, le=1000)] | None
    resident_mb: pydantic.NonNegativeFloat

    @property
    def name(self) -> str:
        return self.optimizer

    @pydantic.field_validator("stages")
    @classmethod
    def _in_order(cls, stages: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if stages and stages != tuple(stage for stage in get_args(Stage) if stage in stages):
            raise ValueError(f"the stages come in the order {', '.join(get_args(Stage))}")
        return stages


class Request(pydantic.BaseModel):
    """What a user asks for, checked. None leaves a field to the backbone or the data."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    seed: Annotated[int, Field(ge=0, lt=2**32)]
    data: dict[str, Any]  # The arguments of `data.load`.
    model: Network
    augment: Augment
    objective: Objective
    train: Train

    @classmethod
    def of(cls, values: Changes) -> Self:
        """From every field's value. It adds the defaults of the factories that they name."""
        given = cls._validate(nest(values))
        fields = given.model_dump()
        fields["data"] = factories.complete("data", "", given.data)
        for section in factories.KINDS:
            fields[section] |= _options(section, getattr(given, section))
        for chain in ("before", "then"):
            parts = getattr(given.augment, chain)
            fields["augment"][chain] = [{"name": c.name, **_options("augment", c)} for c in parts]
        return cls._validate(fields)

    def fields(self) -> dict[str, Any]:
        """Every value by its dotted path, as JSON has it."""
        return flatten(self.model_dump(mode="json"))

    def deciding(self) -> dict[str, Any]:
        """The fields that decide a run's result."""
        free = (*FREE, "train.steps") if self.train.epochs else FREE
        return {path: value for path, value in self.fields().items() if path not in free}

    def choices(self) -> list[tuple[str, Choice | Train]]:
        """All that names a factory, each with its section."""
        chained = [("augment", choice) for choice in (*self.augment.before, *self.augment.then)]
        return [*((section, getattr(self, section)) for section in factories.KINDS), *chained]

    def replace(self, values: Changes) -> Self:
        """With these values, and no other change."""
        return self.of(flatten(self.model_dump()) | dict(values))

    @classmethod
    def _validate(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            if first["type"] != "extra_forbidden":
                raise factories.explain(error) from None
            raise unknown("config field", first["loc"][-1], cls.model_fields) from None


class ResolvedAugment(Augment):
    flip: bool
    exclude: tuple[str, ...]


class ResolvedTrain(Train):
    stages: tuple[Stage, ...]
    steps: Steps
    balance: bool
    learning_rate: PositiveFloat
    log_every: PositiveInt
    eval_every: PositiveInt
    checkpoint_every: PositiveInt


class Settings(Request):
    """A request in which nothing is left open."""

    augment: ResolvedAugment
    train: ResolvedTrain


def _options(section: str, choice: Choice | Train) -> dict[str, Any]:
    fields = tuple(type(choice).model_fields)
    return factories.complete(section, choice.name, choice.options, fields=fields)
