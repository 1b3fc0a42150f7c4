"""`compare.json`: methods in order of validation accuracy, and what that order is worth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib.paired import leads
from randms.train_lib.runs.folder import Run, credits
from randms.train_lib.sweeps.points import Point

FILE = "compare.json"

Entry = dict[str, Any]


def rank(workdir: Path, points: Sequence[Point]) -> list[Entry]:
    """The methods whose seeds all finished, best first, each with the leader's margin over it."""
    runs: dict[str, list[Run]] = {}
    for point in points:
        runs.setdefault(point.settings.augment.name, []).append(point.run(workdir))
    runs = {name: seeds for name, seeds in runs.items() if all(run.is_complete for run in seeds)}
    right = dict(zip(runs, credits([*runs.values()]), strict=True))
    order = sorted(right, key=lambda method: -right[method].mean())
    gaps = [None, *leads(np.stack([right[method] for method in order]))] if order else []
    return [
        {
            "method": method,
            "accuracy": float(right[method].mean()),
            "measure": runs[method][0].headline,
            "seeds": right[method].shape[0],
            "validation_images": right[method].shape[1],
            "behind": gap and gap._asdict(),
            "told_apart": bool(gap and gap.low > 0),
        }
        for method, gap in zip(order, gaps, strict=True)
    ]


def is_ours(content: bytes) -> bool:
    return b'"told_apart"' in content and b'"runs"' in content


def verdict(ranking: Sequence[Entry]) -> str:
    leader, *others = ranking
    if not others:
        return f"Only {leader['method']} finished, so there is nothing to compare it with."
    seeds = (
        f"{leader['seeds']} seeds" if leader["seeds"] > 1 else "one seed, whose luck is unknown,"
    )
    basis = f"with {seeds} on {leader['validation_images']} validation images"
    if close := [entry["method"] for entry in others if not entry["told_apart"]]:
        return (
            f"{leader['method']} scored highest, but {basis} it cannot be told apart from "
            f"{', '.join(close)}."
        )
    return f"{leader['method']} is ahead of every other method, {basis}."


def rows(ranking: Sequence[Entry]) -> list[list[str]]:
    """The ranking as a table, with its heading first."""
    measure = ranking[0].get("measure", "accuracy").replace("_", " ")
    table = [["Method", f"Validation {measure} (%)", "Points behind (95% interval)", "Told apart"]]
    for entry in ranking:
        behind = {key: 100 * value for key, value in (entry["behind"] or {}).items()}
        gap = "{mean:.2f} ({low:.2f} to {high:.2f})".format(**behind) if behind else "leader"
        told = ("yes" if entry["told_apart"] else "no") if behind else ""
        table.append([entry["method"], f"{100 * entry['accuracy']:.2f}", gap, told])
    return table
