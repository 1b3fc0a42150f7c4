"""A run's folder, and the one object through which it is read and written."""

import contextlib
import dataclasses
import functools
import io
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from randms.train_lib import data, outputs, scores
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import metrics_log
from randms.train_lib.runs.manifest import Manifest

if TYPE_CHECKING:
    from randms.train_lib.runs.checkpoints import Checkpoints

MANIFEST = "config.json"
IMAGES = "images.npz"
LOGITS = "logits.npz"
EARLIER = "earlier"  # In `IMAGES`, those that the starting weights were trained on.
UNLABELLED = "unlabelled"
EXTRAS = "derived"
RESULT = "result.json"

Identity = dict[str, np.ndarray]  # As `data.identify` gives it.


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
    def checkpoints(self) -> "Checkpoints":
        return _checkpoints(self.folder / "checkpoints")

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

    def identity(self, split: str) -> Identity:
        """Which images a split held."""
        if self.manifest.version < 3:
            return data.identify(self._unrecorded(split))
        return self._images(split)

    def earlier(self) -> Identity:
        """The images of the runs that its weights came from. Empty if there were none."""
        return self._images(EARLIER) if self.manifest.brought else {}

    def trained_on(self) -> Identity:
        """All the images that its weights owe something to."""
        others = self.earlier(), self._images(UNLABELLED) if UNLABELLED in self.fingerprint else {}
        own = self.identity("train")
        return {k: np.concatenate([v, *(o[k] for o in others if o)]) for k, v in own.items()}

    def asked(self, *, unlabelled: bool = True) -> Settings:
        """Settings that ask for this very run, from any directory. See `dataset` for the pool."""
        given = self.settings.data
        moved = {
            f"data.{field}": place
            for field, place in self._places(unlabelled).items()
            if place != str(Path(given[field]).expanduser().absolute())
        }
        return self.settings.replace(moved) if moved else self.settings

    def dataset(self, *, unlabelled: bool = False) -> data.Dataset:
        """An unlabelled pool of another source is read only on request, since few uses need it."""
        return self._load(**self._places(unlabelled))

    def source(self) -> str:
        """Where its data is, unchanged: where it was, or in the same place about the run."""
        return self._unchanged("source")

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder for training."""
        with outputs.claim(self.folder, MANIFEST):
            outputs.check_renames_folders(self.folder)
            yield

    def begin(self, manifest: Manifest, dataset: data.Dataset, earlier: Identity) -> None:
        manifest.write(self.folder / MANIFEST)  # First, since it marks the folder as ours.
        identities = {name: data.identify(split) for name, split in dataset.splits.items()}
        identities[EARLIER] = earlier
        if dataset.unlabelled:
            identities[UNLABELLED] = data.identify(data.without_labels(dataset.unlabelled))
        arrays = {f"{name}.{k}": v for name, each in identities.items() for k, v in each.items()}
        _write_arrays(self.folder / IMAGES, arrays)

    def follow_data(self, now: Manifest) -> None:
        """Notes where the same data is now, if it has moved while the run was under way."""
        was = self.manifest
        if any(was.locations.values()) and was.locations != now.locations and not self.is_complete:
            dataclasses.replace(was, locations=now.locations).write(self.folder / MANIFEST)

    def conclude(self, scored: scores.Scored, result: Mapping[str, Any]) -> None:
        _write_arrays(self.folder / LOGITS, scored._asdict())
        outputs.write_json(self.folder / RESULT, result)  # Last, since it marks the run complete.

    def extra(self, name: str) -> dict[str, np.ndarray]:
        """What `keep_extra` has kept under this name, or nothing."""
        path = self.folder / EXTRAS / f"{name}.npz"
        return _read_arrays(path) if path.exists() else {}

    def keep_extra(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Keeps what was worked out from the run, and could be again."""
        (self.folder / EXTRAS).mkdir(exist_ok=True)
        _write_arrays(self.folder / EXTRAS / f"{name}.npz", arrays)

    def drop_extra(self, name: str) -> None:
        (self.folder / EXTRAS / f"{name}.npz").unlink(missing_ok=True)
        shutil.rmtree(self.extra_checkpoints(name).folder, ignore_errors=True)

    def extra_checkpoints(self, name: str) -> "Checkpoints":
        return _checkpoints(self.folder / EXTRAS / name)

    def note_failure(self, reason: str | None) -> None:
        """Beside the folder, which a run that fails may never have made. None clears it."""
        self._failure_note.unlink(missing_ok=True)
        if reason is not None:
            outputs.write_whole(self._failure_note, reason.encode(errors="replace"))

    @property
    def _failure_note(self) -> Path:
        return Path(f"{self.folder.absolute()}.failed.txt")

    def _images(self, prefix: str) -> Identity:
        stored = _read_arrays(self.folder / IMAGES)
        return {k.partition(".")[2]: v for k, v in stored.items() if k.startswith(f"{prefix}.")}

    def _unrecorded(self, split: str) -> data.Split:
        """If its data no longer splits as it did, any image outside the test split may be one."""
        try:
            return self.dataset().splits[split]
        except UsageError:
            if not (sources := self._candidates("source")):
                raise
        whole = {"per_class": 0, "validation_per_class": None, "score_on": "validation"}
        return self._load(source=sources[0], **whole).labelled()

    def _load(self, **instead: Any) -> data.Dataset:
        apart: dict[str, Any] = (
            {} if self.settings.data[UNLABELLED] == data.SPARE else {UNLABELLED: None}
        )
        return data.load(**self.settings.data | apart | instead)

    def _places(self, unlabelled: bool) -> dict[str, str]:
        places = {"source": self.source()}
        if unlabelled and self.settings.data[UNLABELLED] not in (None, data.SPARE):
            places[UNLABELLED] = self._unchanged(UNLABELLED, **places)
        return places

    def _unchanged(self, field: str, **known: str) -> str:
        problem = None
        for place in self._candidates(field):
            try:
                found = data.fingerprint(self._load(**known, **{field: place}))
            except UsageError as error:
                problem = problem or error
                continue
            if found == {
                k: v for k, v in self.fingerprint.items() if k in found or k != UNLABELLED
            }:
                return place
            problem = problem or UsageError(f"{place} has changed since the run.")
        raise problem or UsageError(f"There is no {self.settings.data[field]} any more.")

    def _candidates(self, field: str) -> list[str]:
        source = self.settings.data[field]
        about = (folder / source for folder in self.folder.resolve().parents)
        places = [Path(self.manifest.locations[field] or source), Path(source).expanduser(), *about]
        found = [*dict.fromkeys(str(place.absolute()) for place in places if place.exists())]
        return [source, *found] if data.is_named(source) else found


def credits(runs: Sequence[Sequence[Run]]) -> list[np.ndarray]:
    """For each list of runs, a row a run of independent terms, whose mean is its headline figure.

    All were scored on the same images. Those of a run that kept no groups get the others'.
    """
    answers = [[run.scored() for run in each] for each in runs]
    groups = min(
        (s.groups for each in answers for s in each), key=lambda g: len({*g.tolist()}), default=None
    )

    def terms(run: Run, scored: scores.Scored) -> np.ndarray:
        balanced = run.headline == "balanced_accuracy"
        return scored._replace(groups=np.asarray(groups)).by_group(scored.right, balanced=balanced)

    return [np.stack([*map(terms, *pair)]) for pair in zip(runs, answers, strict=True)]


def _checkpoints(folder: Path) -> "Checkpoints":
    from randms.train_lib.runs.checkpoints import Checkpoints  # The other files need no JAX.

    return Checkpoints(folder)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as stored:
            return dict(stored)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


def _write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    is_large = sum(np.asarray(array).nbytes for array in arrays.values()) > 2**25
    (np.savez if is_large else np.savez_compressed)(buffer := io.BytesIO(), **arrays)
    outputs.write_whole(path, buffer.getvalue())
