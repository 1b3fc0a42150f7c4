"""Parses the command line, runs one command, and turns failures into an exit status."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from randms.train_lib.commands.usage import COMMANDS
from randms.train_lib.errors import RandmsError, UsageError, unknown


def main(argv: Sequence[str] | None = None) -> int:
    """With no `argv`, the process is ours, and is tuned."""
    try:
        if argv is None:
            from randms.train_lib.memory import tune

            tune()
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
    return 0


def parse(argv: list[str]) -> tuple[str, argparse.Namespace]:
    """The command's name and its arguments."""
    name = argv.pop(0) if argv and not argv[0].startswith("-") else "train"
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    parser = argparse.ArgumentParser(
        f"randms {name}", description=COMMANDS[name].__doc__, allow_abbrev=False
    )
    COMMANDS[name](parser)
    arguments, rest = parser.parse_known_args(argv)
    if "config" in arguments:
        from randms.train_lib.config import parse_overrides  # Not before `--help` has answered.

        arguments.overrides = parse_overrides(rest)
    elif rest:
        raise UsageError(f"{name} does not take {rest[0]!r}. See `randms {name} --help`.")
    return name, arguments


def _run(argv: list[str]) -> None:
    if argv[:1] in (["-h"], ["--help"]):
        print("usage: randms [COMMAND] [--help] ...\n")
        print("\n".join(f"  {name:<10}{add.__doc__}" for name, add in COMMANDS.items()))
        return
    name, arguments = parse(argv)
    from randms.train_lib.commands import process

    # Only host 0 would fill a cache, and after a restart the others would wait for it to compile.
    if not (getattr(arguments, "distributed", False) or getattr(arguments, "hosts", None)):
        process.cache_compilations()
    if name not in ("train", "sweep", "compare", "analyze") or getattr(arguments, "jobs", 1) > 1:
        process.share_the_gpu()
    with process.messages():
        importlib.import_module(f"{__package__}.{name}").run(arguments)
