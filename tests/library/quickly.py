"""Runs a function once, at little cost."""

import jax


def quickly(function, *arguments, **options):
    """Under `jit`, without the optimisations that take most of a compilation."""
    unoptimised = {"xla_backend_optimization_level": 0}
    compiled = jax.jit(lambda *x: function(*x, **options), compiler_options=unoptimised)
    return jax.device_get(compiled(*arguments))
