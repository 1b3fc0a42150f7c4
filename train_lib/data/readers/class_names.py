"""What may name a class, in a folder or a table."""

import re
import unicodedata
from collections.abc import Iterable

_UNLABELLED = re.compile(
    r"(un(label+ed|sorted|classified|annotated|categori[sz]ed|sup)|(no|not|to|tobe)label+(ed)?s?)"
    r"(images?|imgs?|photos|data(set)?|set|pool)?\d*"
)


def class_name(text: str) -> str:
    """macOS and other systems spell an accented letter in different ways."""
    return unicodedata.normalize("NFC", text)


def means_unlabelled(name: str) -> bool:
    """Whether a name stands for the images that have no class yet."""
    return bool(_UNLABELLED.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def twins(names: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs of names that look like one class, as Cat and cat, or 1 and 1.0."""
    seen: dict[object, str] = {}
    pairs = [(seen.setdefault(_plain(name), name), name) for name in sorted(set(names))]
    return [(first, second) for first, second in pairs if first != second]


def _plain(name: str) -> object:
    if re.fullmatch(r"\d+(\.0*)?", name):
        return int(name.partition(".")[0])
    folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    return " ".join(re.sub(r"(?<=[^\W\d])[_-](?=\w)", " ", folded).split())
