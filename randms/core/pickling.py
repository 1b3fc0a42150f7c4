"""Pickles what a factory returns, which is made of closures, as the call that made it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast


@dataclasses.dataclass(frozen=True, eq=False)
class Rebuildable:
    # `dataclasses.replace` leaves it out, so a changed copy is never mistaken for the original.
    _rebuild: Callable[[], Any] | None = dataclasses.field(default=None, init=False, repr=False)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        if self._rebuild:
            return self._rebuild, ()
        return type(self), tuple(getattr(self, f.name) for f in dataclasses.fields(self) if f.init)


F = TypeVar("F", bound=Callable[..., Rebuildable])


def factory(function: F) -> F:
    """Lets a module-level function's result be pickled, if its arguments can be."""

    @functools.wraps(function)
    def build(*args: Any, **kwargs: Any) -> Rebuildable:
        result = function(*args, **kwargs)
        if not any(result is given for given in (*args, *kwargs.values())):
            object.__setattr__(result, "_rebuild", functools.partial(build, *args, **kwargs))
        return result

    return cast(F, build)
