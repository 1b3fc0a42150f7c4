"""Output folders and files: one writer at a time, and never over someone else's work."""

import contextlib
import hashlib
import io
import itertools
import json
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

LEDGER = ".randms-written.json"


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


LooksOurs = Callable[[bytes], object]


def check_renames_folders(folder: Path) -> None:
    """A checkpoint is a folder that gets its name once it is whole."""
    with tempfile.TemporaryDirectory(prefix=".randms", dir=folder) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        (draft / "file").touch()
        try:
            draft.rename(draft.with_name("whole"))
        except OSError as error:
            raise UsageError(
                f"The file system of {folder} cannot rename a folder ({error.strerror}), which "
                "saving a checkpoint needs. Choose a workdir on a disk. With gcsfuse, use a bucket "
                "with a hierarchical namespace, or mount it with --rename-dir-limit=1000."
            ) from None


def is_ours(marker: Path) -> bool:
    try:
        return "randms" in read_json(marker)["versions"]
    except (UsageError, LookupError, TypeError):
        return False


def marked_png(image: Any) -> bytes:
    """A Pillow image as a PNG that `is_marked`, and so is never taken for data."""
    from PIL import PngImagePlugin  # Most users of this module draw nothing.

    (remarks := PngImagePlugin.PngInfo()).add_text("Software", "randms")
    image.save(file := io.BytesIO(), "PNG", pnginfo=remarks)
    return file.getvalue()


def is_marked(info: Mapping[Any, Any]) -> bool:
    """Whether a picture's remarks, as Pillow gives them, say that randms drew it."""
    return any(info.get(key) in ("randms", b"randms") for key in ("Software", "comment", "xmp"))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json_bytes(value))


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(
        errors="backslashreplace"
    )


def write_whole(path: Path, content: bytes) -> None:
    """Afterwards `path` is as it was, or holds all of `content`, even if the process dies."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)  # It would keep a full disk full.


def write_beside_theirs(path: Path, content: bytes, looks_ours: LooksOurs | None = None) -> Path:
    """Writes `path`, or takes another name if a file there is not one that randms left so."""
    others = (path.with_stem(f"{path.stem}.randms{n or ''}") for n in itertools.count())
    places = itertools.chain([path], others)
    place = next(p for p in places if is_free(p, looks_ours))
    if place != path:
        logger.warning("%s is not as randms wrote it, so this one is %s.", path, place.name)
    write_listed(place, content)
    return place


def write_new(path: Path, content: bytes) -> None:
    """Writes `path`, or a numbered name if that is taken. Nothing, if one has this content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    numbered = (path.with_stem(f"{path.stem} ({n})") for n in itertools.count(2))
    for place in itertools.chain([path], numbered):
        if not os.path.lexists(place):
            return write_whole(place, content)
        if place.is_file() and place.read_bytes() == content:
            return None


def as_file_name(text: str) -> str:
    """One name that any system takes, which leads nowhere else and hides nothing."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", text[:60]) or "_"


def is_free(path: Path, looks_ours: LooksOurs | None = None) -> bool:
    """Whether nothing is there, or a file that is as randms left it.

    A ledger in the folder has the digest of each file written. `looks_ours` decides for a file
    that the ledger lacks, as one is after a copy.
    """
    if path.is_symlink() or not path.is_file():
        return not os.path.lexists(path)
    if digests := _ledger(path).get(path.name):
        return hashlib.sha256(path.read_bytes()).hexdigest() in digests
    return bool(looks_ours and looks_ours(path.read_bytes()))


def write_listed(path: Path, content: bytes) -> None:
    # The ledger goes first and keeps the last digest too, in case the process dies between the two.
    digests = [hashlib.sha256(x).hexdigest() for x in (content, *_content(path))]
    write_json(path.with_name(LEDGER), _ledger(path) | {path.name: digests})
    write_whole(path, content)


def _ledger(beside: Path) -> dict[str, list[str]]:
    return read_json(path) if (path := beside.with_name(LEDGER)).exists() else {}


def _content(path: Path) -> list[bytes]:
    return [path.read_bytes()] if path.exists() else []
