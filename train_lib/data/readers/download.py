"""Downloads a published file, going on from where an earlier attempt broke."""

import logging
from pathlib import Path, PurePosixPath

import filelock
import requests
from tqdm import tqdm

from randms.train_lib.cache import cache_dir, file_sha256
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

TIMEOUT = 20  # Seconds without an answer. Firewalls are mute.
FRUITLESS_ATTEMPTS = 2


def download(url: str, size: int, sha256: str) -> Path:
    """The verified file in the cache's `downloads` folder, where a user may also put it."""
    path = cache_dir() / "downloads" / PurePosixPath(url).name
    part = path.with_name(f"{path.name}.part")
    path.parent.mkdir(exist_ok=True)
    with filelock.FileLock(path.parent.with_suffix(".lock")):
        given = path.exists()
        if not given:
            logger.info("Downloading %s (%d MB).", url, size // 10**6)
            _fetch(url, size, part, path)
        if file_sha256(path if given else part) != sha256:
            part.unlink(missing_ok=True)
            culprit, cure = (path, "Delete it") if given else (url, "Try again")
            raise UsageError(
                f"{culprit} is not the published file, which has {size} bytes and the SHA-256 "
                f"{sha256}. {cure}, or save a good copy as {path}."
            )
        return path if given else part.replace(path)


def _fetch(url: str, size: int, part: Path, path: Path) -> None:
    """Tries again for as long as that gets further."""
    part.touch()
    furthest, fruitless = part.stat().st_size, 0
    while part.stat().st_size < size:
        try:
            return _append(url, size, part)
        except requests.RequestException as error:
            fruitless = 0 if part.stat().st_size > furthest else fruitless + 1
            furthest = max(furthest, part.stat().st_size)
            if fruitless == FRUITLESS_ATTEMPTS:
                kept = (
                    f" Another run goes on from the {furthest:,} bytes that came."
                    if furthest
                    else ""
                )
                raise UsageError(
                    f"Cannot download {url} ({type(error).__name__}).{kept} You can fetch it "
                    f"elsewhere and save it as {path}, or give its path as data.source."
                ) from None


def _append(url: str, size: int, part: Path) -> None:
    start = part.stat().st_size
    headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if response.status_code == 416:  # The server's file ends sooner, as the checksum will tell.
            return
        response.raise_for_status()
        start = start if response.status_code == 206 else 0  # Some servers send all of it anyway.
        bar = tqdm(
            desc=part.stem, total=size, initial=start, unit="B", unit_scale=True, disable=None
        )
        with bar, part.open("ab" if start else "wb") as file:
            for chunk in response.iter_content(2**14):
                bar.update(file.write(chunk))
                if file.tell() > size:
                    return
            if file.tell() < min(size, start + int(response.headers.get("Content-Length", size))):
                raise requests.ConnectionError
