"""Measurements that take long, kept as JSON lines in `measured/`, so that a benchmark can go on."""

import collections
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).with_name("measured")


def read(name: str) -> list[dict[str, Any]]:
    path = FOLDER / f"{name}.jsonl"
    return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


def has(name: str, key: Mapping[str, Any]) -> bool:
    return any(key.items() <= record.items() for record in read(name))


def add(name: str, record: Mapping[str, Any]) -> None:
    print(line := json.dumps(record), flush=True)
    with (FOLDER / f"{name}.jsonl").open("a") as file:
        file.write(line + "\n")


def print_table(name: str, measure: str, rows: Sequence[str]) -> None:
    """Markdown: a column for each set, with the mean over seeds."""
    found: dict[tuple, dict[str, list]] = collections.defaultdict(
        lambda: collections.defaultdict(list)
    )
    for record in read(name):
        if measure in record:
            found[tuple(record[field] for field in rows)][record["set"]].append(record[measure])
    sets = sorted({name for cells in found.values() for name in cells})
    print(f"\n| {measure} | seeds | {' | '.join(sets)} | mean |\n|{'---|' * (len(sets) + 3)}")
    for row, cells in found.items():
        means = {name: np.mean(values) for name, values in cells.items()}
        texts = [f"{means[name]:.1f}" if name in means else "" for name in sets]
        seeds = min(map(len, cells.values()))
        print("|", ", ".join(map(str, row)), "|", seeds, "|", " | ".join(texts), end=" ")
        print(f"| {np.mean([*means.values()]):.1f} |")
