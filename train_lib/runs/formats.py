"""The version of what a run stores. Every release opens all earlier versions.

Version 1 lacks the setting `train.optimizer`, and its runs used SGD.
"""

from pathlib import Path

from randms.train_lib.errors import UsageError

FORMAT_VERSION = 2


def check_version(version: object, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise UsageError(
            f"{path} has format version {version}, and this release of randms reads versions up "
            f"to {FORMAT_VERSION}. Upgrade randms."
        )
