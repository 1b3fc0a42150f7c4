"""Reads classes and splits from the names of the folders above each image.

A layout that can be read in two ways raises a `ValueError` that names both.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from randms.train_lib.data.readers.split_names import find_split, says_nothing, split_named

Folder = tuple[str, ...]  # From the source's root.

_FOLD = re.compile(r"(?i)(fold|split|part|partition|set|batch)[ _-]?(\d+|[a-z])")


class Place(NamedTuple):
    split: str
    label: str
    folder: Folder  # The class's own.


def read_layout(folders: Collection[Folder]) -> dict[Folder, Place]:
    """The place of each folder of images. Those outside any class are left out."""
    folders = [folder for folder in folders if folder]
    tops = {folder[0] for folder in folders}
    # One folder at the top is just what unpacking an archive leaves.
    if len(tops) == 1 and min(map(len, folders)) > 1 and not split_named(top := tops.pop()):
        inner = read_layout([folder[1:] for folder in folders])
        return {(top, *f): p._replace(folder=(top, *p.folder)) for f, p in inner.items()}

    below: dict[str, set[str]] = defaultdict(set)
    for folder in folders:
        below[folder[0]].update(folder[1:2])
    return (
        _class_and_split_in_one_name(folders, below)
        or _split_then_class(folders, below)
        or _class_then_split(folders, below)
    )


def _class_and_split_in_one_name(
    folders: Collection[Folder], below: Mapping[str, set[str]]
) -> dict[Folder, Place]:
    """cats_train/, cats_test/, dogs_train/, dogs_test/."""
    read = {top: find_split(top) for top in below}
    trained = {label for split, label in read.values() if split == "train"}
    if (
        1 < len(trained) < len(read)
        and all(split and label in trained for split, label in read.values())
        and not any(split_named(top) or _shares_folders(top, below) for top in below)
    ):
        return {f: Place(read[f[0]][0] or "", read[f[0]][1], f[:1]) for f in folders}
    return {}


def _split_then_class(
    folders: Collection[Folder], below: Mapping[str, set[str]]
) -> dict[Folder, Place]:
    """train/cat/, test/cat/."""
    plain = {top: split for top in below if (split := split_named(top))}
    loose = {top: find_split(top) for top in below if top not in plain and find_split(top)[0]}
    rests = [rest for _, rest in loose.values()]
    splits = plain | {
        top: split or ""
        for top, (split, rest) in loose.items()
        if split not in plain.values() and (_shares_folders(top, below) or rests.count(rest) > 1)
    }
    # A folder named "train" with nothing but pictures in it is a class of vehicles.
    nested = sorted(top for top in splits if below[top])
    if not nested or (len(set(splits.values())) == 1 and not plain.keys() & nested):
        return {}
    if len(splits) == 1 and (others := sorted(below.keys() - splits)):
        raise ValueError(
            f"has {nested[0]}/ beside {others[0]}/, so it could be a split or a class. "
            "For a split, move the other folders away; for a class, flatten or rename it"
        )

    places = {}
    for folder in folders:
        # Archives often leave train/train/cat/ or train/images/cat/.
        top, alone = folder[0], len(below[folder[0]]) == 1 and len(folder) > 2
        depth = 2 if alone and (folder[1] == top or says_nothing(folder[1])) else 1
        if (split := splits.get(top)) and len(folder) > depth:
            places[folder] = Place(split, folder[depth], folder[: depth + 1])
            for name in folder[depth + 1 :]:
                if (inner := split_named(name)) not in (None, split):
                    raise ValueError(
                        f"has {'/'.join(folder)}/, whose images could be for {split} or for "
                        f"{inner}. Move them to one split, or rename {name}/"
                    )
    return places


def _class_then_split(
    folders: Collection[Folder], below: Mapping[str, set[str]]
) -> dict[Folder, Place]:
    """cat/train/, cat/test/, or classes with no split at all."""
    if all(map(split_named, below)):
        return {}
    _check_top_is_classes(below)
    inside: dict[str, list[Folder]] = defaultdict(list)
    for folder in folders:
        inside[folder[0]].append(folder)
    found = {f: split for members in inside.values() for f, split in _inner_splits(members).items()}
    if held := sorted(f for f, (split, _) in found.items() if split != "train"):
        trained = {f[0] for f, (split, _) in found.items() if split == "train"}
        divided = {f[0] for f in found}
        strays = [f for f in folders if f not in found and f[0] in divided]
        if len(divided) == 1 or any(len(f) > 1 or f[0] in trained for f in strays):
            other = min(strays, default=min(set(folders) - set(found), default=held[0]))
            raise ValueError(
                f"has {'/'.join(held[0])}/, which could be a split or just a part of the class "
                f"{held[0][0]}, as {'/'.join(other)}/ is in no split. For a split, give every "
                "class a train/ with all its other images; for a part, rename it"
            )
        deeper: dict[str, set[str]] = defaultdict(set)
        for folder, (_, depth) in found.items():
            deeper[folder[0]].update(folder[depth + 1 : depth + 2])
        _refuse_crossed(deeper)
    return {f: Place(found.get(f, ("train",))[0], f[0], f[:1]) for f in folders}


def _inner_splits(folders: list[Folder]) -> dict[Folder, tuple[str, int]]:
    """For the folders of one class that lie in a split: it, and the depth of its name."""
    kinds = {find_split(name)[0] for folder in folders for name in folder[1:]}
    paired = "train" in kinds and len(kinds - {None}) > 1
    found = {}
    for folder in folders:
        for depth, name in enumerate(folder[1:], 1):
            split, rest = find_split(name)
            if split and (paired or rest == folder[0] or split_named(name)):
                found[folder] = split, depth
                break
    return found


def _check_top_is_classes(below: Mapping[str, set[str]]) -> None:
    others = [top for top in below if not split_named(top)]
    for top in sorted(below):
        # "valid" beside "invalid", and "test" beside "control", are classes.
        if split_named(top) not in (None, "train") and top.lower() != "valid" and len(below) > 2:
            raise ValueError(
                f"has {top}/ beside {min(others)}/, so it could be a split or a class. For a "
                "split, move it away or give it class folders; for a class, rename it"
            )
    if any(find_split(top)[0] or _FOLD.fullmatch(top) for top in below):
        _refuse_crossed(below)


def _refuse_crossed(below: Mapping[str, set[str]]) -> None:
    """Refuses folders that hold the same folders, as either level could be the classes."""
    tops = sorted(top for top in below if _shares_folders(top, below))
    if tops:
        raise ValueError(
            f"could have the classes {', '.join(tops[:3])}, or the classes "
            f"{', '.join(sorted(below[tops[0]])[:3])}. Put the class folders at the top, or "
            "straight inside train/ and test/"
        )


def _shares_folders(top: str, below: Mapping[str, set[str]]) -> bool:
    """Whether it and another hold folders of the same names, as two splits hold classes."""
    own = below[top]
    return bool(own) and any(
        other != top
        and 0 < len(own & names) >= min(len(own), len(names)) / 2
        and len(own | names) > 1
        for other, names in below.items()
    )
