"""What a student's settings take from `train.teacher`, and must have in common with it."""

from pathlib import Path
from typing import Any

from randms.train_lib import data
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.runs.folder import Run

OF_THE_NETWORK = ("image_size", "channels", "mean", "std")


def teacher_run(folder: str | None) -> Run:
    if not folder:
        raise UsageError("Name a finished run to learn from, as in --config.train.teacher=runs/a.")
    (run := Run(Path(folder).expanduser())).check_complete()
    if run.unusual_class > 0:
        raise UsageError(f"{folder} has one class, and a teacher needs two or more.")
    return run


def inherited(teacher: Run, *, has_own_source: bool) -> dict[str, Any]:
    """Its data, divided in the same way, so that the student is scored on the same images.

    A high temperature flattens a teacher's probabilities until they teach nothing. So the student
    learns them as they were before it, and takes that temperature for its own.
    """
    places = {field: place for field, place in teacher.manifest.locations.items() if place}
    fields = teacher.settings.data | places
    kept = ("fit",) if has_own_source else fields.keys() - OF_THE_NETWORK
    temperature = max(teacher.result.get("temperature", 1.0), 1.0)
    return {f"data.{name}": fields[name] for name in kept} | {"train.temperature": temperature}


def check_student(settings: Settings, dataset: data.Dataset, *, has_guesser: bool) -> None:
    if has_guesser or "tune" not in settings.train.stages or not dataset.unlabelled:
        raise UsageError(
            "train.teacher needs data.unlabelled, the stage tune, and an objective that makes no "
            "pseudo-labels of its own, as in --config=distil --config.data.unlabelled=more_photos."
        )
    if (names := tuple(teacher_run(settings.train.teacher).manifest.class_names)) != (
        dataset.class_names
    ):
        raise UsageError(
            f"The teacher's classes are {', '.join(names)}, and those of {settings.data['source']} "
            f"are {', '.join(dataset.class_names)}. They must be the same."
        )
