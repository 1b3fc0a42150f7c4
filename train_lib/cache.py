"""The user's private cache, whose entries appear whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs

from randms.train_lib.errors import RandmsError, UsageError


def cache_dir() -> Path:
    """`$RANDMS_CACHE`, or the platform's cache folder. It holds images and compiled code."""
    folder = Path(os.environ.get("RANDMS_CACHE") or platformdirs.user_cache_dir("randms"))
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_private(folder):  # Others may rely on its permissions: leave them as they are.
            folder /= f"randms-{os.getuid()}"
            folder.mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make the cache: {error}. Set RANDMS_CACHE to a folder.") from None
    if not _is_private(folder):
        raise UsageError(f"Other users can reach the cache {folder}. Set RANDMS_CACHE elsewhere.")
    return folder


def cached(subject: object, version: object, fill: Callable[[Path], object]) -> Path:
    """The folder that `fill` wrote for this version of this subject; it is called if none has.

    Both are known by their `repr`. A new version replaces the subject's older ones.
    """
    home = cache_dir() / "data" / _digest(subject)
    entry = home / _digest(version)
    if entry.is_dir():
        return entry
    try:
        home.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(home.with_suffix(".lock")):
            if not entry.is_dir():
                for stale in home.iterdir():  # Old versions, and what a killed process left.
                    shutil.rmtree(stale, ignore_errors=True)
                with tempfile.TemporaryDirectory(dir=home) as scratch:
                    draft = Path(scratch, "draft")
                    draft.mkdir()
                    fill(draft)
                    draft.rename(entry)
    except OSError as error:
        raise RandmsError(f"Cannot fill the cache at {home} (RANDMS_CACHE): {error}") from error
    return entry


def stamp(path: Path) -> tuple[str, int, int, int]:
    """A value that changes when the file does, even if its modification time is put back."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_private(folder: Path) -> bool:
    if not hasattr(os, "getuid"):  # On Windows a user's own folders are private, by other means.
        return True
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
