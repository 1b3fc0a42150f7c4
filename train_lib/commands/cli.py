"""Parses the command line, runs one command, and turns failures into an exit status."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import absl.logging
import jax
from tqdm.contrib.logging import logging_redirect_tqdm

from randms.train_lib.cache import cache_dir
from randms.train_lib.config import parse_overrides
from randms.train_lib.errors import RandmsError, UsageError, unknown

COMMANDS = {
    "train": "Train, or go on from a checkpoint. The default command.",
    "preview": "Draw the batch that a step trains on.",
    "evaluate": "Score a finished run.",
    "predict": "Label images with a finished run's model, as CSV.",
    "review": "Rank a run's labelled images by how wrong their labels look, as CSV.",
    "suggest": "Pick the images to label next, as CSV.",
    "export": "Write a finished run's model for use without this package.",
    "compare": "Find which augmentation suits your images.",
    "sweep": "Run a config's grid, or one point of it.",
    "report": "Write the page and the table of a run or a sweep.",
    "analyze": "Run one of the papers' analyses.",
    "list": "Name the methods, objectives, models and configs, with their options.",
}


def main(argv: Sequence[str] | None = None) -> int:
    logger, handler = logging.getLogger("randms"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        with logging_redirect_tqdm([logger]):
            _run(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RandmsError, OSError) as error:
        print(f"randms: {error}", file=sys.stderr)
        return getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        print("randms: Stopped by SIGINT.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True
    return 0


def parse(argv: list[str]) -> tuple[ModuleType, argparse.Namespace]:
    """The command's module and its arguments."""
    name = argv.pop(0) if argv and not argv[0].startswith("-") else "train"
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)

    # Imported on demand, so that a command loads only what it uses.
    command = importlib.import_module(f"{__package__}.{name}")
    parser = argparse.ArgumentParser(
        f"randms {name}", description=COMMANDS[name], allow_abbrev=False
    )
    command.add_arguments(parser)
    arguments, rest = parser.parse_known_args(argv)
    if rest and "config" not in arguments:
        raise UsageError(f"{name} does not take {rest[0]!r}. See `randms {name} --help`.")
    arguments.overrides = parse_overrides(rest)
    return command, arguments


def _run(argv: list[str]) -> None:
    if argv[:1] in (["-h"], ["--help"]):
        print("usage: randms [COMMAND] [--help] ...\n")
        print("\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items()))
        return
    command, arguments = parse(argv)
    # Only host 0 would fill a cache, and after a restart the others would wait for it to compile.
    is_alone = not getattr(arguments, "distributed", False) and not getattr(
        arguments, "hosts", None
    )
    if is_alone and jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    _hush_orbax()
    command.run(arguments)


def _hush_orbax() -> None:
    """When a save fails, Orbax's threads each print a traceback of the error that we report."""

    def unless_closed_loop(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = unless_closed_loop
    absl.logging.get_absl_logger().addFilter(lambda log: "_SignalingThread" not in str(log.msg))
