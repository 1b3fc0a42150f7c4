"""Lists a folder of class folders, with or without splits above or below them."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from randms.train_lib.data.readers import files
from randms.train_lib.data.readers.class_names import class_name, means_unlabelled, twins
from randms.train_lib.data.readers.layouts import Folder, read_layout
from randms.train_lib.data.readers.listing import Example, Listing
from randms.train_lib.data.readers.masks import find_masks
from randms.train_lib.data.readers.split_names import split_named
from randms.train_lib.errors import UsageError

logger = logging.getLogger(__name__)

_LAYOUT = "Expected a folder for each class, or train/, val/ and test/ that hold such folders."
# Beside a table, folders of such names are where its images are kept.
_CONTAINER = re.compile(r"(?i)images?|imgs?|photos|(.*[ _-])?(images|part|batch)[ _-]?\d+")
# Formats in which people keep the images of a class, and which are not read.
_UNREAD = re.compile(
    r"(?i).*\.(avi|czi|dcm|dicom|eps|exr|fits?|hdr|ico|ima|jxl|lif|mat|mha|mov|mp4|nd2|ndpi|nii|npy"
    r"|nrrd|pcx|pdf|psd|raw|svg|svs|tga)(\.gz)?"
)


def list_folder(root: Path, paths: Sequence[Path]) -> Listing:
    """The pictures among the files under `root`, with the class and split of their folders."""
    pictures, others = files.sort_out(paths)
    if not pictures:
        only = f", only {files.some(others)}" if others else ""
        raise UsageError(f"There are no images in {root}{only}. {_LAYOUT}")
    depth = len(root.parts)
    found = {path.parts[depth:]: path for path in pictures}
    unlabelled = {f for f in {parts[:-1] for parts in found} if any(map(means_unlabelled, f))}
    masks = find_masks(found)
    try:
        places = read_layout({parts[:-1] for parts in found if parts not in masks} - unlabelled)
    except ValueError as error:
        raise UsageError(f"{root} {error}.") from None
    labels = {place.label for place in places.values()}
    tables = [path for path in others if path.suffix.lower() == ".csv"]
    if not labels and not tables and all(len(parts) == 1 for parts in found):  # One class.
        return Listing.of_files(root, [Example(path, root.name, "train") for path in pictures])
    if not labels or (tables and all(map(_CONTAINER.fullmatch, labels))):
        table = f", such as {min(tables, key=lambda t: 'train' not in t.name)}" if tables else ""
        raise UsageError(f"The images in {root} have no classes. {_LAYOUT} Or give a CSV{table}.")
    _check_names(root, labels)

    examples = []
    left_out: dict[str, list[Path]] = {}
    if unread := list(filter(_is_unread_image, others)):
        left_out["files in a format that is not read"] = unread
    elif others:
        logger.info("Passing over what is not an image: %s.", files.some(others))
    for parts, path in found.items():
        if parts in masks:
            left_out.setdefault("segmentation masks", []).append(path)
        elif parts[:-1] in unlabelled:
            left_out.setdefault("unlabelled images", []).append(path)
        elif place := places.get(parts[:-1]):
            examples.append(Example(path, place.label, place.split))
        else:
            left_out.setdefault("images outside the class folders", []).append(path)
    classes = {place.folder for place in places.values()}
    if empty := list(_without_pictures(root, classes, {parts[:-1] for parts in found})):
        left_out["folders with no image"] = empty
    notes = [
        f"Passing over {what}: {', '.join(map(str, it)) if it is empty else files.some(it)}."
        for what, it in left_out.items()
    ]
    return Listing.of_files(root, examples, notes=notes)


def _check_names(root: Path, names: Collection[str]) -> None:
    for name in names:
        if name != (shown := os.fsencode(name).decode(errors="backslashreplace")):
            raise UsageError(
                f"The name of the class folder {shown} in {root} is not UTF-8. Rename it."
            )
    pairs = twins(map(class_name, names))
    alphabet = len(pairs) > 1 and all(len(first) == len(second) == 1 for first, second in pairs)
    if pairs and not alphabet:
        raise UsageError(
            f"The folders {pairs[0][0]!r} and {pairs[0][1]!r} in {root} look like one class. "
            "Merge them, or give one a clearly different name."
        )


def _without_pictures(root: Path, classes: set[Folder], filled: set[Folder]) -> Iterator[Path]:
    """The folders that stand where a class or split would. Any with unread images is refused."""
    filled = {folder[:depth] for folder in filled for depth in range(len(folder) + 1)}
    parents = {folder[:-1] for folder in classes}
    for parent in sorted(parents | {folder[:-1] for folder in parents}):
        for path in sorted(root.joinpath(*parent).iterdir()):
            if (*parent, path.name) in filled or not (parent in parents or split_named(path.name)):
                continue
            if not (path.is_dir() and files.is_visible(path.name)):
                continue
            inside = files.walk(path)
            if unread := next(filter(_is_unread_image, inside), None):
                raise UsageError(
                    f"{path} would vanish, as it holds no image that can be read, only files such "
                    f"as {unread.name}. Convert them to PNG or TIFF, or move the folder away."
                )
            if inside or not any(path.iterdir()):  # Otherwise it holds only what randms wrote.
                yield path


def _is_unread_image(path: Path) -> bool:
    if _UNREAD.fullmatch(path.name) or path.suffix.lower() in files.RAW_SUFFIXES:
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
