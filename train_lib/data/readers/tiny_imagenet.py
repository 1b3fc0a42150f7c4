"""Lists an unpacked Tiny-ImageNet folder, whose classes are WordNet nouns."""

from collections import Counter
from pathlib import Path

from randms.train_lib.data.readers.listing import Example, Listing
from randms.train_lib.errors import UsageError


def is_tiny_imagenet(folder: Path) -> bool:
    return (folder / "wnids.txt").is_file() and (folder / "val/val_annotations.txt").is_file()


def list_tiny_imagenet(root: Path) -> Listing:
    """Its test images have no labels, so `val` serves as the test split."""
    try:
        wnids = sorted((root / "wnids.txt").read_text("utf-8").split())
        words = {row[0]: row[1].split(",")[0] for row in _tab_separated(root / "words.txt")}
        uses = Counter(words[wnid] for wnid in wnids)
        names = {w: words[w] if uses[words[w]] == 1 else f"{words[w]} ({w})" for w in wnids}
        examples = [
            Example(path, names[wnid])
            for wnid in wnids
            for path in (root / "train" / wnid).rglob("[!.]*.JPEG")
        ]
        # Many tutorials move the validation images into a folder for each class.
        moved = {path.name: path for path in (root / "val").rglob("*.JPEG")}
        for file, wnid, *_ in _tab_separated(root / "val/val_annotations.txt"):
            path = moved.get(file, root / "val/images" / file)
            examples.append(Example(path, names[wnid], "test"))
    except (OSError, LookupError, ValueError) as error:
        raise UsageError(f"{root} is not a whole Tiny-ImageNet folder: {error!r}.") from None
    return Listing.of_files(root, examples)


def _tab_separated(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text("utf-8").splitlines() if line]
