"""A run's folder, and the one object through which it is read and written."""

import contextlib
import dataclasses
import functools
import io
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from randms.train_lib import data, outputs, scores
from randms.train_lib.config import Request
from randms.train_lib.errors import UsageError
from randms.train_lib.runs import metrics_log, weight_files
from randms.train_lib.runs.manifest import Manifest
from randms.train_lib.runs.weight_files import Arrays

if TYPE_CHECKING:
    from randms.train_lib.runs.checkpoints import Checkpoints

MANIFEST = "config.json"
IMAGES = "images.npz"
LOGITS = "logits.npz"
CHECKPOINTS = "checkpoints"
INITIAL_WEIGHTS = f"{CHECKPOINTS}/initial.safetensors"  # With the frozen ones, which they lack.
WEIGHTS = "weights.safetensors"
WEIGHTS_SO_FAR = f"{CHECKPOINTS}/so_far.safetensors"  # Of a model that can predict meanwhile.
DERIVED = "derived"
RESULT = "result.json"
UNLABELLED = "unlabelled"


class Outcome(NamedTuple):
    """What makes a run complete."""

    weights: Arrays
    scored: scores.Scored
    result: dict[str, Any]
    derived: dict[str, Arrays]


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """Each file is read once, when it is first wanted.

    Attributes:
      planned: The settings of a sweep's run, which stand until it is started.
    """

    folder: Path
    planned: Request | None = None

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
    def settings(self) -> Request:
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
        return _checkpoints(self.folder / CHECKPOINTS)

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
        return scores.headline(self.train_labels, self.scored().counted.labels)

    @property
    def train_labels(self) -> np.ndarray:
        """Of a complete run, in no order."""
        return np.repeat(range(len(self.manifest.class_names)), self.result.get("train_counts", 1))

    @property
    def unusual_class(self) -> int:
        """For a complete run on one class, that of all else. Otherwise -1."""
        return 1 if self.result.get("train_counts", [])[1:] == [0] else -1

    @property
    def folds(self) -> int:
        """Of the cross-validation that a complete run's score is from, or 0."""
        is_folded = self.result["scored_on"] == "folds"
        return self.result.get("folds", self.settings.data["folds"]) if is_folded else 0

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

    def calibration(self) -> scores.Scored | None:
        """Its answers on validation or out-of-fold images, if it has any."""
        self.check_complete()
        if self.result["scored_on"] != "test":
            return self.scored()
        return scores.Scored(**stored) if (stored := self.derived("calibration")) else None

    def weights(self) -> Arrays:
        """Its model's, by their Flax paths."""
        from randms.train_lib.runs.checkpoints import averaged  # The other files need no JAX.

        try:
            if self.is_complete and (self.folder / WEIGHTS).exists():
                return weight_files.read(self.folder / WEIGHTS)
            steps = self.manifest.settings.train.steps
            if self.manifest.version < 4 and steps in self.checkpoints.steps():
                return averaged(self.checkpoints.load(steps).arrays)
        except weight_files.Damaged as error:
            advice = f"To rebuild it, delete {RESULT} and run the train command again."
            raise weight_files.Damaged(f"{error} {advice}") from error
        self.check_complete()
        raise UsageError(f"The run in {self.folder} has lost its weights.")

    def initial_weights(self) -> Arrays | None:
        """Those that it was begun with, so that it needs their source no more."""
        path = self.folder / INITIAL_WEIGHTS
        return weight_files.read(path) if path.exists() else None

    def keep_initial_weights(self, weights: Arrays) -> None:
        weight_files.write(self.folder / INITIAL_WEIGHTS, weights)

    def weights_so_far(self) -> Arrays | None:
        try:
            return None if self.is_complete else weight_files.read(self.folder / WEIGHTS_SO_FAR)
        except FileNotFoundError:
            return None

    def keep_weights_so_far(self, weights: Arrays) -> None:
        weight_files.write(self.folder / WEIGHTS_SO_FAR, weights)

    def identity(self, split: str) -> data.Identity:
        """Which images a split held. Empty if it had no such split."""
        if self.manifest.version < 3:
            return data.identify(self._unrecorded(split)) if split in self.fingerprint else {}
        stored = _read_arrays(self.folder / IMAGES).items()
        return data.upgraded(
            {k.partition(".")[2]: v for k, v in stored if k.startswith(f"{split}.")}
        )

    def earlier(self) -> data.Identity:
        """The images of the runs that its weights came from, or of its teacher."""
        is_later = self.manifest.brought or self.settings.train.teacher
        return self.identity("earlier") if is_later else {}

    def trained_on(self) -> data.Identity:
        """All the images that its weights owe something to."""
        own, *others = self.identity("train"), self.earlier(), self.identity(UNLABELLED)
        return {k: np.concatenate([v, *(o[k] for o in others if o)]) for k, v in own.items()}

    def asked(self) -> Request:
        """What asks for this very run, from any directory. If it has no work, it decides anew."""
        if self.is_bound:
            places, reopened = self._places(unlabelled=True), {}
        else:
            places = {k: self._first_candidate(k) for k in self.manifest.locations}
            reopened = dict.fromkeys(self.manifest.decided)
        given = self.settings.data
        moved = {
            f"data.{field}": place
            for field, place in places.items()
            if place and place != str(Path(given[field]).expanduser().absolute())
        }
        return Request.of(self.settings.fields() | reopened | moved)

    def dataset(self, *, unlabelled: bool = False) -> data.Dataset:
        """An unlabelled pool of another source is read only on request, since few uses need it."""
        return self._load(**self._places(unlabelled))

    def labelled_now(self, *, unlabelled: bool = False) -> tuple[str, data.Dataset]:
        """Its source, and the images there now, even if some have come, gone or changed class."""
        with contextlib.suppress(UsageError):
            return self.source(), self.dataset(unlabelled=unlabelled)
        source = self._first_candidate("source")
        pool = self._first_candidate(UNLABELLED) if unlabelled else None
        unsplit = {"per_class": 0, "validation_per_class": None, "folds": 2, UNLABELLED: pool}
        unsplit["train_list"] = None
        mean, std = self.manifest.preprocessing.mean, self.manifest.preprocessing.std
        *size, channels = self.manifest.preprocessing.shape
        pixels = {"image_size": size, "channels": channels, "mean": mean, "std": std}
        return source, self._load(source=source, **unsplit, **pixels)

    def source(self) -> str:
        """Where its data is, unchanged: where it was, or in the same place about the run."""
        return self._unchanged("source")

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Holds the folder for training."""
        with outputs.claim(self.folder, MANIFEST):
            outputs.check_renames_folders(self.folder)
            yield

    def begin(
        self, manifest: Manifest, identities: Mapping[str, data.Identity], initial: Arrays
    ) -> None:
        """Nothing is kept of a run that was begun here and did no work."""
        for folder in (CHECKPOINTS, DERIVED):
            shutil.rmtree(self.folder / folder, ignore_errors=True)
        (self.folder / WEIGHTS).unlink(missing_ok=True)
        manifest.write(self.folder / MANIFEST)  # Before the rest: it marks the folder as ours.
        arrays = {f"{name}.{k}": v for name, each in identities.items() for k, v in each.items()}
        _write_arrays(self.folder / IMAGES, arrays)
        if initial:
            self.keep_initial_weights(initial)

    def follow_data(self, now: Manifest) -> None:
        """Notes where the same data is now, if it has moved while the run was under way."""
        was = self.manifest
        if any(was.locations.values()) and was.locations != now.locations and not self.is_complete:
            dataclasses.replace(was, locations=now.locations).write(self.folder / MANIFEST)

    def conclude(self, outcome: Outcome, *, keep_checkpoints: bool = True) -> None:
        weight_files.write(self.folder / WEIGHTS, outcome.weights)
        _write_arrays(self.folder / LOGITS, outcome.scored._asdict())
        for name, arrays in outcome.derived.items():
            self.keep_derived(name, arrays)
        outputs.write_json(self.folder / RESULT, outcome.result)  # It marks the run complete.
        self.drop_derived("start")  # Format 3's.
        (self.folder / WEIGHTS_SO_FAR).unlink(missing_ok=True)
        if not keep_checkpoints:
            shutil.rmtree(self.folder / CHECKPOINTS, ignore_errors=True)

    def derived(self, name: str) -> Arrays:
        """What `keep_derived` has kept under this name, or nothing."""
        path = self.folder / DERIVED / f"{name}.npz"
        return _read_arrays(path) if path.exists() else {}

    def keep_derived(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Keeps what could be worked out again, in place of any checkpoints that led to it."""
        (self.folder / DERIVED).mkdir(exist_ok=True)
        _write_arrays(self.folder / DERIVED / f"{name}.npz", arrays)
        shutil.rmtree(self.derived_checkpoints(name).folder, ignore_errors=True)

    def drop_derived(self, name: str) -> None:
        (self.folder / DERIVED / f"{name}.npz").unlink(missing_ok=True)
        shutil.rmtree(self.derived_checkpoints(name).folder, ignore_errors=True)

    def derived_checkpoints(self, name: str) -> "Checkpoints":
        return _checkpoints(self.folder / DERIVED / f"{name}-checkpoints")

    def note_failure(self, reason: str | None) -> None:
        """Beside the folder, which a run that fails may never have made. None clears it."""
        self._failure_note.unlink(missing_ok=True)
        if reason is not None:
            outputs.write_whole(self._failure_note, reason.encode(errors="replace"))

    @property
    def _failure_note(self) -> Path:
        return Path(f"{self.folder.absolute()}.failed.txt")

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

    def _first_candidate(self, field: str) -> Any:
        return next(iter(self._candidates(field)), self.settings.data[field])

    def _candidates(self, field: str) -> list[str]:
        if (source := self.settings.data[field]) in (None, data.SPARE):
            return []
        about = (folder / source for folder in (self.folder.resolve() / MANIFEST).parents)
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
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    outputs.write_whole(path, buffer.getvalue())
