"""Labelled image files, however they were listed, into a source."""

import hashlib
import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from randms.train_lib.cache import stamp
from randms.train_lib.data.dataset import Source
from randms.train_lib.data.decoding import Wanted, choose_shape, decode_all
from randms.train_lib.data.store import Stream, stored

logger = logging.getLogger(__name__)

_SPLIT = re.compile(
    r"(seg_)?((?P<train>train(ing)?)|(?P<validation>val(id(ation|ate)?)?|dev|eval)"
    r"|(?P<test>test(ing)?))([ _-]?(set|data|images))?",
    re.IGNORECASE,
)
SPLITS = ("train", "validation", "test")


class Example(NamedTuple):
    path: Path
    label: str
    split: str = "train"


def split_named(word: str) -> str | None:
    """The split that a folder's name or a table's cell stands for, if any."""
    match = _SPLIT.fullmatch(word)
    return next(name for name in SPLITS if match[name]) if match else None


def class_name(text: str) -> str:
    """macOS and other systems spell an accented letter in different ways."""
    return unicodedata.normalize("NFC", text)


def read_examples(origin: Path, examples: Sequence[Example], wanted: Wanted) -> Source:
    """Decodes the files, unless the cache holds them and none has changed."""
    root = origin if origin.is_dir() else origin.parent
    ordered = sorted((e.split, class_name(e.label), _stamp(e.path)) for e in examples)
    return stored((str(origin), wanted), ordered, lambda _: stream(root, examples, wanted))


def stream(root: Path, examples: Sequence[Example], wanted: Wanted) -> Stream:
    """The files in an order that does not depend on the listing's. Classes are sorted."""
    examples = [e._replace(label=class_name(e.label)) for e in examples]
    examples.sort(key=lambda e: (SPLITS.index(e.split), class_name(str(e.path))))
    class_names = sorted({example.label for example in examples})
    numbers = {name: number for number, name in enumerate(class_names)}
    labels: dict[str, list[int]] = {}
    for example in examples:
        labels.setdefault(example.split, []).append(numbers[example.label])
    files = [example.path for example in examples]
    shape = choose_shape(files, wanted)
    logger.info("Decoding %d images into the cache.", len(files))
    names = [os.path.relpath(file, root) for file in files]
    return Stream(decode_all(files, shape), labels, class_names, shape, names)


def stamps(paths: Iterable[Path]) -> str:
    """A value that changes when any of these files does."""
    return hashlib.sha256(repr([_stamp(path) for path in paths]).encode()).hexdigest()


def _stamp(path: Path) -> tuple[object, ...]:
    try:
        return stamp(path)
    except OSError:  # Decoding names it, with the other bad files.
        return (str(path),)
