"""Names for a table's rows and columns, made of the settings in which its runs differ."""

import collections
from collections.abc import Sequence
from typing import Any

from randms.train_lib.runs.folder import Run

REPEATS = ("seed", "data.subset_seed")  # Runs that differ only by these share a cell.
COLUMNS = ("data.source", "data.per_class", "data.score_on", "data.validation_per_class")


def seeds(run: Run) -> list[int]:
    return [run.fields[field] for field in REPEATS]


def column_labels(runs: Sequence[Run]) -> dict[Run, str]:
    """A column is one data set, one subset size and one split to score."""
    varies = {field for field in COLUMNS if len({run.fields[field] for run in runs}) > 1}
    sharing_varies = not all(map(_shares_spare, runs))
    versions: dict[str, list[str]] = collections.defaultdict(list)  # Files change under one path.

    def version(run: Run) -> int:
        known = versions[repr(run.settings.data)]
        if run.fingerprint and repr(run.fingerprint) not in known:
            known.append(repr(run.fingerprint))
        return known.index(repr(run.fingerprint)) + 1 if run.fingerprint else 1

    def label(run: Run) -> str:
        source, per_class, score_on, held_out = (run.fields[field] for field in COLUMNS)
        if per_class is None and source == "fashion_mini":
            per_class = 25
        parts: list[Any] = [
            "data.source" in varies and source,
            f"{per_class} a class" if per_class else "all images",
            "data.score_on" in varies and score_on,
            "data.validation_per_class" in varies and held_out and f"{held_out} held out",
            sharing_varies and _shares_spare(run) and "fewer spare images scored",
            version(run) > 1 and f"version {version(run)} of the data",
        ]
        return ", ".join(filter(None, parts))

    return {run: label(run) for run in runs}


def row_labels(runs: Sequence[Run]) -> dict[Run, str]:
    """The method, and whatever else tells apart two runs of one column.

    An option counts only among runs with the same method, objective or model.
    """

    def owner(run: Run, field: str) -> tuple[str, Any]:
        section, _, option = field.partition(".")
        return field, None if option == "name" else run.fields.get(f"{section}.name")

    values = collections.defaultdict(set)
    for run, column in column_labels(runs).items():
        for field, value in _telling_fields(run).items():
            values[column, owner(run, field)].add(repr(value))
    telling = {key for (_, key), seen in values.items() if len(seen) > 1}

    def label(run: Run) -> str:
        parts = [run.fields["augment.name"]]
        for field, value in _telling_fields(run).items():
            if field == "objective.name":
                parts += [value] if value != "plain" else []
            elif owner(run, field) in telling and field not in (*REPEATS, *COLUMNS, "augment.name"):
                parts.append(value if field == "model.name" else _assignment(field, value))
        return ", ".join(parts)

    return {run: label(run) for run in runs}


def _shares_spare(run: Run) -> bool:
    paths = ("data.unlabelled", "data.score_on", "data.validation_per_class")
    return [run.fields[path] for path in paths] == ["spare", "validation", None]


def _telling_fields(run: Run) -> dict[str, Any]:
    """Less those that are yet to be decided, follow from another, or show in the data."""
    if run.is_started:
        left_out = {
            "data.fit",
            "data.mean",
            "data.std",
            "objective.class_prior",
            "train.stages",
        } & {*run.manifest.decided}
    else:
        left_out = {field for field, value in run.fields.items() if value is None}
    fields = run.fields | {"data.group": run.fields["data.group"] or None}
    return {
        k: v
        for k, v in fields.items()
        if k not in (*left_out, "model.card", "model.partner_card", "data.near_duplicates")
    }


def _assignment(field: str, value: Any) -> str:
    return f"{field.partition('.')[2]}={_shown(value)}"


def _shown(value: Any) -> str:
    if isinstance(value, dict) and "name" in value:
        options = {k: v for k, v in value.items() if k != "name" and v is not None}
        listed = " ".join(f"{k}={_shown(v)}" for k, v in options.items())
        return f"{value['name']}({listed})" if options else value["name"]
    if isinstance(value, list):
        return f"[{' '.join(map(_shown, value))}]"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
