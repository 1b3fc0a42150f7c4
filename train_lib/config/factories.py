"""Finding a factory by name, and checking options against its signature."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pydantic

from randms.train_lib import data
from randms.train_lib.errors import UsageError, unknown

Factory = Callable[..., Any]


class Kind(NamedTuple):
    """What a config section can name."""

    module: str  # Imported on demand, so that reading a run's settings needs no JAX.
    table: str  # In that module: the built-in factories, by name.
    supplied: tuple[str, ...] = ()  # Parameters that the trainer fills in.
    key: str = "name"  # The field that names the factory.

    @property
    def known(self) -> Mapping[str, Factory]:
        return getattr(importlib.import_module(self.module), self.table)

    def find(self, name: str) -> Factory | None:
        """A module's own `find` takes names that stand for a family."""
        return getattr(importlib.import_module(self.module), "find", self.known.get)(name)


KINDS = {
    "model": Kind(
        "randms.models", "MODELS", ("num_classes", "dtype", "axis_name", "parent", "name")
    ),
    "augment": Kind("randms.catalogue", "METHODS", ("flip", "pad", "exclude", "per_step")),
    "objective": Kind("randms.catalogue", "OBJECTIVES"),
    "train": Kind(
        "randms.train_lib.optimizers",
        "OPTIMIZERS",
        ("learning_rate", "weight_decay", "momentum", "mask", "matrices"),
        key="optimizer",
    ),
}
# Options that None leaves to the run.
OPEN = ("augment.fill", "augment.probability", "model.card", "objective.drop", "objective.start")


def find(section: str, name: str) -> Factory:
    """The factory of a built-in name, or of `package.module:factory`."""
    kind = KINDS[section]
    if factory := kind.find(name):
        return factory
    field = f"{section}.{kind.key}"
    if ":" not in name:
        raise unknown(field, name, [*kind.known, "package.module:factory"])
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(
            f"Cannot import {field} {name!r}: {error}. "
            "Install its package, or put its folder on PYTHONPATH."
        ) from error
    if not callable(factory):
        raise UsageError(f"{field} {name!r} is not a factory: it cannot be called.")
    return factory


def parameters(factory: Factory, supplied: tuple[str, ...] = ()) -> dict[str, inspect.Parameter]:
    """The parameters of `factory` that a config may set."""
    return {
        name: parameter
        for name, parameter in inspect.signature(factory).parameters.items()
        if name not in supplied
        and parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    }


def complete(
    section: str, name: str, options: Mapping[str, Any], *, fields: tuple[str, ...] = ()
) -> dict[str, Any]:
    """`options` in the types that the named factory declares, with its defaults filled in.

    `fields` are the section's own, which an error offers beside the factory's options.
    """
    if section == "data":
        wanted, kind = parameters(data.load, ("listings",)), "data field"
    else:
        wanted = parameters(find(section, name), KINDS[section].supplied)
        kind = f"{section} field for {name},"
    completed = {k: p.default for k, p in wanted.items() if _is_plain(p.default)}
    if section == "augment" and "fill" in completed:
        completed["fill"] = None
    for option, value in options.items():
        path = f"{section}.{option}"
        if option in wanted:
            is_open = value is None and path in OPEN
            completed[option] = (
                None if is_open else _convert(path, value, wanted[option].annotation)
            )
        elif path != "model.weights":  # Any network can start from a run's.
            known = KINDS[section].known if section in KINDS else {}
            owners = ", ".join(other for other in known if option in parameters(known[other]))
            hint = f" It is an option of {owners}." if owners else ""
            raise UsageError(f"{unknown(kind, option, [*wanted, *fields])}{hint}")
        elif value is not None:
            completed[option] = _convert(path, value, str)
    if missing := [k for k, p in wanted.items() if p.default is p.empty and k not in options]:
        raise UsageError(f"{name} needs {section}.{missing[0]} to be set.")
    return completed


def call(
    section: str, name: str, options: Mapping[str, Any], /, *kinds: type, **offered: Any
) -> Any:
    """Calls the named factory with `options`, and with what is `offered` where they are unset.

    It must return one of `kinds`.
    """
    field = f"{section}.{KINDS[section].key}"
    factory = find(section, name)
    arguments = complete(section, name, options)
    arguments |= {key: value for key, value in offered.items() if arguments.get(key) is None}
    try:
        built = factory(**{k: v for k, v in arguments.items() if k in parameters(factory)})
    except ValueError as error:
        raise UsageError(f"{field}={name}: {error}") from error
    if not isinstance(built, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise UsageError(f"{field}={name} must return {wanted}, not {type(built).__name__}.")
    return built


def takes(section: str, name: str, parameter: str) -> bool:
    return parameter in parameters(find(section, name))


def explain(error: pydantic.ValidationError, *path: str) -> UsageError:
    """The first of pydantic's complaints, as one sentence."""
    first = error.errors()[0]
    where = ".".join(path or map(str, first["loc"]))
    return UsageError(f"{where}={first['input']!r} is not valid. {first['msg']}.")


def _convert(path: str, value: Any, annotation: Any) -> Any:
    if annotation is inspect.Parameter.empty:
        return value
    try:
        return _adapter(annotation).validate_python(value)
    except pydantic.ValidationError as error:
        raise explain(error, path) from None
    except pydantic.PydanticUserError:  # A postponed annotation that only its own module knows.
        return value


@functools.cache
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(annotation, config=config)


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)
