"""The failures that reach a user as a message and an exit status, with no traceback."""

import difflib
from collections.abc import Iterable


class RandmsError(Exception):
    """A run that could not be completed."""

    exit_status = 1


class UsageError(RandmsError):
    """A mistake in the call, the config or the data."""

    exit_status = 2


def unknown(kind: str, name: object, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    choices = list(choices)
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return UsageError(f"Unknown {kind} {name!r}.{hint} Choices: {', '.join(choices) or 'none'}.")
