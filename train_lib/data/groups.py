"""`data.group`: the patient, plant or session that each image is of."""

import dataclasses
import functools
import re
from pathlib import PurePath

import numpy as np

from randms.train_lib.data.copies import join
from randms.train_lib.data.dataset import Source
from randms.train_lib.data.readers.table_columns import heading
from randms.train_lib.errors import UsageError


@functools.lru_cache(maxsize=8)
def grouped(source: Source, group: str, *, strict: bool) -> Source:
    """The source, in which the images of a group share a number as copies do.

    An image for which `group` gives nothing is refused if `strict`, and is otherwise on its own.
    """
    splits = source.splits
    names = np.concatenate([split.names for split in splits.values()]).tolist()
    try:
        values = np.array(_values(source, names, group), str)
    except UsageError:
        if strict:
            raise
        return source
    if strict and len(lacking := np.flatnonzero(values == "")):
        raise UsageError(
            f"data.group={group!r} gives no group for {len(lacking)} of the {len(names)} images, "
            f"such as {names[lacking[0]]}."
        )
    _, firsts, which = np.unique(values, return_index=True, return_inverse=True)
    members = np.flatnonzero(values != "")
    numbers = np.concatenate([split.groups for split in splits.values()])
    numbers = join(numbers, members, firsts[which[members]])
    return dataclasses.replace(
        source,
        splits={
            name: dataclasses.replace(s, groups=numbers[s.rows], group_names=values[s.rows])
            for name, s in splits.items()
        },
    )


def _values(source: Source, names: list[str], group: str) -> list[str]:
    for name, cells in source.columns.items():
        if name == group or (re.fullmatch(r"[\w .-]+", group) and heading(name) == heading(group)):
            return [cell.casefold() for cell in cells]
    try:
        pattern = re.compile(group)
    except re.error as error:
        raise UsageError(f"data.group={group!r} is no regular expression: {error}.") from None
    if not pattern.groups:
        columns = f"a column ({', '.join(source.columns)})" if source.columns else "a CSV's column"
        raise UsageError(
            f"data.group={group!r} is neither {columns} nor a regular expression with a group in "
            r"brackets, such as '^(\w+?)_'."
        )
    matches = [pattern.search(PurePath(name).name) for name in names]
    if not any(matches):  # The group may be in a folder's name.
        matches = [pattern.search(name) for name in names]
    return [(match[1] or "").casefold() if match else "" for match in matches]
