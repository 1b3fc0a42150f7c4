"""A run's folder, and the one object through which it is read and written."""

import contextlib
import dataclasses
import functools
import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib import data, outputs, scores
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import metrics_log
from randms.train_lib.runs.checkpoints import Checkpoints
from randms.train_lib.runs.manifest import Manifest

MANIFEST = "config.json"
IMAGES = "images.npz"
LOGITS = "logits.npz"
RESULT = "result.json"


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """Each file is read once, when it is first wanted.

    Attributes:
      planned: The settings of a sweep's run, which stand until it is started.
    """

    folder: Path
    planned: Settings | None = None

    @functools.cached_property
    def is_started(self) -> bool:
        return outputs.is_ours(self.folder / MANIFEST)

    @property
    def is_bound(self) -> bool:
        """Whether it has any work to lose, and so takes no other settings."""
        return self.is_started and bool(self.is_complete or self.checkpoints.steps() or self.lines)

    @property
    def is_complete(self) -> bool:
        return (self.folder / RESULT).exists()

    @property
    def status(self) -> str:
        if self.is_complete:
            return "complete"
        if self._failure_note.exists():
            return "failed"
        return "unfinished" if self.is_started else "not started"

    @functools.cached_property
    def manifest(self) -> Manifest:
        if not self.is_started:
            raise UsageError(
                f"{self.folder} is not a run folder: it has no {MANIFEST} that randms wrote."
            )
        return Manifest.read(self.folder / MANIFEST)

    @property
    def settings(self) -> Settings:
        return self.planned if self.planned and not self.is_started else self.manifest.settings

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """The settings that decide its result, by dotted path."""
        return self.settings.deciding()

    @property
    def fingerprint(self) -> dict[str, str]:
        """Of the data that it was started on. Empty until then."""
        return self.manifest.fingerprint if self.is_started else {}

    @functools.cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder / "checkpoints")

    @functools.cached_property
    def lines(self) -> list[metrics_log.Line]:
        return metrics_log.read(self.folder)

    def curve(self, metric: str) -> dict[int, float]:
        return {line["step"]: line[metric] for line in self.lines if metric in line}

    @functools.cached_property
    def result(self) -> dict[str, Any]:
        """Empty until the run is complete."""
        return outputs.read_json(self.folder / RESULT) if self.is_complete else {}

    @functools.cached_property
    def headline(self) -> str:
        """The measure in `result` to judge a complete run by."""
        if "headline" in self.result:
            return self.result["headline"]
        counts = np.array(self.result["train_counts"]), np.bincount(self.scored().labels)
        return scores.headline(*counts)

    @property
    def failure(self) -> str:
        return self._failure_note.read_text("utf-8") if self.status == "failed" else ""

    def check_complete(self) -> None:
        if not self.is_complete and self.manifest:  # Which refuses a folder that is no run.
            raise UsageError(
                f"The run in {self.folder} is unfinished. Run its train command again."
            )

    def scored(self) -> scores.Scored:
        """The final model's answers on the scored split."""
        self.check_complete()
        stored = _read_arrays(self.folder / LOGITS)
        groups = stored.get("groups", np.arange(len(stored["labels"])))
        return scores.Scored(stored["logits"], stored["labels"], groups)

    def credit(self) -> np.ndarray:
        """A term for each scored image, or group of them. Their mean is the headline figure."""
        scored = self.scored()
        return scored.by_group(scored.right, balanced=self.headline == "balanced_accuracy")

    def identity(self, split: str) -> dict[str, np.ndarray]:
        """Which images a split held, as `data.identify` gives them."""
        if self.manifest.version < 3:
            return data.identify(self.dataset().splits[split])
        stored = _read_arrays(self.folder / IMAGES)
        return {k.partition(".")[2]: v for k, v in stored.items() if k.startswith(f"{split}.")}

    def asked(self) -> Settings:
        """Settings that ask for this very run, from any directory."""
        source, here = self.source(), Path(self.settings.data["source"]).expanduser().absolute()
        return (
            self.settings if source == str(here) else self.settings.replace({"data.source": source})
        )

    def dataset(self) -> data.Dataset:
        return self._load(self.source())

    def source(self) -> str:
        """Where its data is, unchanged: where it was, or in the same place about the run."""
        problem = None
        for source in self._sources():
            try:
                found = data.fingerprint(self._load(source))
            except UsageError as error:
                problem = problem or error
                continue
            if found == self.fingerprint:
                return source
            problem = problem or UsageError(f"{source} has changed since the run.")
        raise problem or UsageError(f"There is no {self.settings.data['source']} any more.")

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder for training."""
        with outputs.claim(self.folder, MANIFEST):
            outputs.check_renames_folders(self.folder)
            yield

    def begin(self, manifest: Manifest, dataset: data.Dataset) -> None:
        manifest.write(self.folder / MANIFEST)  # First, since it marks the folder as ours.
        identities = {name: data.identify(split) for name, split in dataset.splits.items()}
        arrays = {f"{name}.{k}": v for name, each in identities.items() for k, v in each.items()}
        _write_arrays(self.folder / IMAGES, arrays)

    def conclude(self, scored: scores.Scored, result: Mapping[str, Any]) -> None:
        _write_arrays(self.folder / LOGITS, scored._asdict())
        outputs.write_json(self.folder / RESULT, result)  # Last, since it marks the run complete.

    def note_failure(self, reason: str | None) -> None:
        """Beside the folder, which a run that fails may never have made. None clears it."""
        self._failure_note.unlink(missing_ok=True)
        if reason is not None:
            outputs.write_whole(self._failure_note, reason.encode(errors="replace"))

    @property
    def _failure_note(self) -> Path:
        return Path(f"{self.folder.absolute()}.failed.txt")

    def _load(self, source: Any) -> data.Dataset:
        return data.load(**self.settings.data | {"source": source})

    def _sources(self) -> list[str]:
        source = self.settings.data["source"]
        about = (folder / source for folder in self.folder.resolve().parents)
        places = [Path(self.manifest.location or source), Path(source).expanduser(), *about]
        found = [*dict.fromkeys(str(place.absolute()) for place in places if place.exists())]
        return [source, *found] if data.is_named(source) else found


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as stored:
            return dict(stored)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


def _write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    outputs.write_whole(path, buffer.getvalue())
