"""`data.group`: the patient, plant or session that each image is of."""

import dataclasses
import functools
import re
import unicodedata
from decimal import Decimal
from pathlib import PurePath

import numpy as np

from randms.train_lib.data.dataset import Source, Split
from randms.train_lib.data.duplicates import join
from randms.train_lib.data.readers.table_columns import heading, is_missing
from randms.train_lib.errors import UsageError

# Headings that plainly name what a split must not divide, from the widest down.
SUBJECTS = (
    *("patient", "participant", "person", "subject", "donor", "individual", "animal", "plant"),
    *("case", "lesion", "specimen", "study", "slide", "session", "video", "group"),
)


def subject_column(source: Source) -> str | None:
    """The column that groups by default. One that merely repeats the classes is none."""
    labels = Split.joined([*source.splits.values()]).labels
    by_stem = {_stem(name): name for name in source.columns}
    for name in filter(None, map(by_stem.get, SUBJECTS)):
        values = np.array([*map(_plain, source.columns[name])])
        known = values != ""
        of_a_class = [{*values[known & (labels == label)]} for label in np.unique(labels)]
        if max(map(len, of_a_class)) > 1 and len({*values[known]}) < known.sum():
            return name
    return None


@functools.lru_cache(maxsize=8)
def grouped(source: Source, group: str, *, strict: bool) -> Source:
    """The source, in which the images of a group share a number, as near-duplicates do.

    An image for which `group` gives nothing is refused if `strict`, and is otherwise on its own.
    """
    everything = Split.joined([*source.splits.values()])
    try:
        values = np.array([*map(_plain, _values(source, everything, group))], str)
    except UsageError:
        if strict:
            raise
        return source
    if strict and len(lacking := np.flatnonzero(values == "")):
        raise UsageError(
            f"data.group={group!r} gives no group for {len(lacking)} of the {len(values)} images, "
            f"such as {everything.names[lacking[0]]}."
        )
    _, firsts, which = np.unique(values, return_index=True, return_inverse=True)
    members = np.flatnonzero(values != "")
    numbers = join(everything.groups, members, firsts[which[members]])
    splits = {
        name: dataclasses.replace(s, groups=numbers[s.rows], group_names=values[s.rows])
        for name, s in source.splits.items()
    }
    return dataclasses.replace(source, splits=splits)


@functools.lru_cache(maxsize=8)
def by_copies_alone(source: Source) -> Source:
    splits = {name: dataclasses.replace(s, groups=s.copies) for name, s in source.splits.items()}
    return dataclasses.replace(source, splits=splits)


def _values(source: Source, images: Split, group: str) -> list[str]:
    if re.fullmatch(r"[\w .#-]+", group) or group in source.columns:
        for same in str, heading, _stem:
            if names := [name for name in source.columns if same(name) == same(group)]:
                return [*source.columns[names[0]]]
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

    def from_class_down(parts: tuple[str, ...], label: int) -> str:
        name = source.class_names[label]
        return "/".join(parts[parts.index(name) :] if name in parts[:-1] else parts)

    paths = [PurePath(name).parts for name in images.names.tolist()]
    forms = (
        (parts[-1] for parts in paths),
        map(from_class_down, paths, images.labels),
        map("/".join, paths),
    )
    for texts in forms:
        if any(matches := [*map(pattern.search, texts)]):
            break
    return [(match[1] or "") if match else "" for match in matches]


def _stem(name: str) -> str:
    """`Patient ID` and `patient` are one column."""
    return re.sub(r"(?<=.)(id|no|nr|num|number|name|code)$", "", heading(name))


def _plain(value: str) -> str:
    """A spreadsheet or pandas may have written 104 as 104.0, or 007 as 7."""
    value = unicodedata.normalize("NFKC", value).casefold() if not is_missing(value) else ""
    is_number = re.fullmatch(r"\d+([.,]0+|\.\d+e\+?\d\d?)?", value)
    return str(int(Decimal(value.replace(",", ".")))) if is_number else value
