"""A config once it is checked and complete. `configs/default.py` holds the default values.

A field has a default here only if stored runs may lack it. That value is what those runs did.
"""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, Field, PositiveInt

from randms.train_lib.config import factories
from randms.train_lib.config.files import Config, override
from randms.train_lib.errors import unknown

Fraction = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Commas = BeforeValidator(lambda x: [*filter(None, x.split(","))] if isinstance(x, str) else x)


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Choice(Section):
    """A factory's name. Fields that a subclass does not declare are the factory's options."""

    model_config = pydantic.ConfigDict(extra="allow")
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Model(Choice):
    dtype: Literal["float32", "bfloat16"]


NameOrChoice = Annotated[
    Choice, BeforeValidator(lambda x: {"name": x} if isinstance(x, str) else x)
]


class Augment(Choice):
    then: Annotated[tuple[NameOrChoice, ...], Commas]
    flip: bool
    pad: pydantic.NonNegativeInt | None
    exclude: Annotated[tuple[str, ...], Commas]
    per_step: bool


class Objective(Choice):
    clean_first: Fraction


class Train(Section):
    steps: Annotated[int, Field(gt=0, lt=2**31)]
    batch_size: PositiveInt
    sampling: Literal["epochs", "replacement"]
    optimizer: Literal["sgd", "muon"] = "sgd"
    learning_rate: pydantic.PositiveFloat
    schedule: Literal["cosine", "linear", "randmsaugment", "wemix"]
    warmup: BelowOne
    momentum: BelowOne
    weight_decay: pydantic.NonNegativeFloat
    average_decay: BelowOne
    log_every: PositiveInt | None
    eval_every: PositiveInt | None
    checkpoint_every: PositiveInt | None
    steps_per_call: Annotated[int, Field(gt=0, le=1000)] | None
    resident_mb: pydantic.NonNegativeFloat


class Settings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    data: dict[str, Any]  # The arguments of `data.load`.
    model: Model
    augment: Augment
    objective: Objective
    train: Train


def resolve(config: Config) -> Settings:
    """Checks `config`, and fills in every default, those of the factories that it names too."""
    given = _validate(override(config, {}))
    fields = given.model_dump()
    fields["data"] = factories.complete("data", "", given.data)
    for section in factories.KINDS:
        fields[section] |= _options(section, getattr(given, section))
    fields["augment"]["then"] = [
        {"name": choice.name, **_options("augment", choice)} for choice in given.augment.then
    ]
    steps = given.train.steps
    intervals = {
        "log_every": min(steps // 50, 1000),
        "eval_every": steps // 10,
        "checkpoint_every": min(steps // 10, 5000),
    }
    for name, interval in intervals.items():
        fields["train"][name] = fields["train"][name] or max(interval, 1)
    return _validate(fields)


def _options(section: str, choice: Choice) -> dict[str, Any]:
    fields = tuple(type(choice).model_fields)
    return factories.complete(section, choice.name, choice.options, fields=fields)


def _validate(fields: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if first["type"] != "extra_forbidden":
            raise factories.explain(error) from None
        *section, field = first["loc"]
        kind, owner = ("train field", Train) if section else ("config field", Settings)
        raise unknown(kind, field, owner.model_fields) from None
