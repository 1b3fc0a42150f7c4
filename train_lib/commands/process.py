"""What the command sets for its whole process, and a program that imports randms is spared."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any


def share_the_gpu() -> None:
    """JAX takes three quarters of a GPU's memory at once, unless it is told not to."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def cache_compilations() -> None:
    """Unless the user has a cache. JAX reads these when it is imported, if a command does that."""
    from randms.train_lib.cache import cache_dir

    settings = {
        "jax_compilation_cache_dir": str(cache_dir() / "compiled"),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }
    if jax := sys.modules.get("jax"):
        if jax.config.values["jax_compilation_cache_dir"] is None:
            for name, value in settings.items():
                jax.config.update(name, value)
    elif "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        os.environ.update({name.upper(): str(value) for name, value in settings.items()})


def init_job() -> None:
    """Sets up one of a sweep's processes. It logs only which run it is on, and any warning."""
    _hush_orbax()
    logging.getLogger("randms").addHandler(logging.StreamHandler())
    logging.getLogger("randms.train_lib.sweeps").setLevel(logging.INFO)


@contextlib.contextmanager
def messages() -> Iterator[None]:
    """Ours go to standard error, around any progress bar."""
    logger, handler = logging.getLogger("randms"), _AroundBars()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    _hush_orbax()
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True


class _AroundBars(logging.StreamHandler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode(self.stream):
            super().emit(record)


def _hush_orbax() -> None:
    """When a save fails, Orbax's threads each print a traceback of the error that we report."""
    import absl.logging

    def unless_closed_loop(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = unless_closed_loop
    absl.logging.get_absl_logger().addFilter(lambda log: "_SignalingThread" not in str(log.msg))
