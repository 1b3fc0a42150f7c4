"""The version of what a run stores. Every release opens all earlier versions."""

from pathlib import Path

from randms.train_lib.errors import UsageError

FORMAT_VERSION = 1


def check_version(version: object, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise UsageError(
            f"{path} has format version {version}, and this release of randms reads version "
            f"{FORMAT_VERSION}. Upgrade randms."
        )
