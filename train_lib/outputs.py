"""Output folders and files: one writer at a time, and never over someone else's work."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from randms.train_lib.errors import UsageError


@contextlib.contextmanager
def claim(folder: Path, marker: str, *, wait: bool = False) -> Iterator[None]:
    """Holds `folder`, which must be new, empty, or ours as shown by the JSON file `marker`."""
    if folder.parts and folder.parts[0].endswith(":"):
        raise UsageError(
            f"The workdir must be on a mounted file system, not at {folder.parts[0]}//."
        )
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"The workdir {folder} is a file, not a folder.")
    visible = sorted(path.name for path in folder.glob("[!.]*"))
    if visible and not is_ours(folder / marker):
        raise UsageError(
            f"{folder} holds other files ({', '.join(visible[:3])}), and no readable {marker} "
            "that randms wrote. Choose a new or empty workdir."
        )
    lock = filelock.FileLock(folder / ".randms.lock", blocking=wait, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise UsageError(f"Another process is using {folder}.") from None
    except PermissionError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def is_ours(marker: Path) -> bool:
    try:
        return "randms" in read_json(marker)["versions"]
    except (UsageError, LookupError, TypeError):
        return False


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error


def write_json(path: Path, value: Any) -> None:
    write_whole(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def write_whole(path: Path, content: bytes) -> None:
    """Afterwards `path` is as it was, or holds all of `content`, even if the process dies."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
