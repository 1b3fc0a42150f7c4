"""Checks on a factory's options. A continuous one may be traced, and is then not checked."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def is_known(*values: Any) -> bool:
    return not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(values))


def check(rule: str, holds: Callable[[Any], object], /, **options: Any) -> None:
    """Refuses each option for which `holds` is false, saying that it must be `rule`."""
    for name, value in options.items():
        if is_known(value):
            require(holds(np.asarray(value)), f"{name} must be {rule}; got {value}")


def check_fraction(**options: Any) -> None:
    check("from 0 to 1", lambda x: 0 <= x <= 1, **options)


def check_positive(**options: Any) -> None:
    check("positive", lambda x: 0 < x < math.inf, **options)


def check_not_negative(**options: Any) -> None:
    check("finite and not negative", lambda x: 0 <= x < math.inf, **options)


def check_decay(**options: Any) -> None:
    check("at least 0 and below 1", lambda x: 0 <= x < 1, **options)


def check_range(rule: str, holds: Callable[[Any], object], /, **options: Any) -> None:
    """Refuses each option that is not a (low, high) with two ends for which `holds` is true."""

    def is_range(x: np.ndarray) -> bool:
        return x.shape == (2,) and x[0] <= x[1] < math.inf and all(map(holds, x))

    check(f"(low, high), both {rule}", is_range, **options)


def check_count(least: int, /, **options: Any) -> None:
    """For options that set a shape or a loop's length, and so cannot be traced."""
    for name, value in options.items():
        require(is_known(value), f"{name} sets the size of the program, so it cannot be traced")
        require(
            isinstance(value, int) and value >= least,
            f"{name} must be a whole number, {least} or more; got {value!r}",
        )
