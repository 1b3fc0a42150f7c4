"""Tells the values that a config inherits from a shipped one from those that its author sets."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec

from ml_collections import ConfigDict, FieldReference

P = ParamSpec("P")


class Shipped(ConfigDict):
    """A ConfigDict that remembers how it was shipped, and which fields nobody has set since."""

    def __setitem__(self, key: str, value: Any) -> None:
        if isinstance(value, ConfigDict) and key in self and not self.is_locked:
            del self[key]  # Or the type check would want a `Shipped` in a section's place.
        super().__setitem__(key, value)
        vars(self).get("untouched", set()).discard(key)

    def get_ref(self, key: str) -> FieldReference:
        untouched = {*vars(self).get("untouched", ())}
        reference = super().get_ref(key)  # It stores the reference, which sets no new value.
        self.__dict__["untouched"] = untouched
        return reference

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self.__dict__.update(
            original=state.get("original", {}), untouched={*state.get("untouched", ())}
        )


def shipped(get_config: Callable[P, ConfigDict]) -> Callable[P, ConfigDict]:
    """Marks all that `get_config` returns as inherited."""

    @functools.wraps(get_config)
    def marked(*args: P.args, **kwargs: P.kwargs) -> ConfigDict:
        return _mark(get_config(*args, **kwargs))

    return marked


def original(config: object) -> Mapping[str, Any]:
    """The shipped config that this one started as. Empty if there is none."""
    return vars(config).get("original", {}) if isinstance(config, Shipped) else {}


def stated(config: Any) -> set[str]:
    """The dotted paths of the fields that are not inherited."""
    untouched = vars(config).get("untouched", ()) if isinstance(config, Shipped) else ()
    paths: set[str] = set()
    for key, value in config.items():
        if isinstance(value, ConfigDict | Mapping):
            paths |= {f"{key}.{path}" for path in stated(value)}
        if key not in untouched:
            paths.add(key)
    return paths


def _mark(config: ConfigDict) -> Shipped:
    marked = Shipped()
    for key, value in config.items():
        marked[key] = _mark(value) if isinstance(value, ConfigDict) else value
    marked.__dict__.update(original=config.to_dict(), untouched=set(config))
    return marked
