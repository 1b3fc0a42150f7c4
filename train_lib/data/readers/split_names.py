"""The words by which people name a split, in a folder's name or a table's cell."""

import re
import unicodedata

SPLITS = ("train", "validation", "test")

_WORDS = {
    "train": "train training trainval trn entrenamiento entrainement apprentissage treino "
    "treinamento addestramento 训练 训练集",
    "validation": "val valid validate validation validating dev eval evaluation validacion "
    "validacao validierung validazione 验证 验证集",
    "test": "test testing tests tst holdout heldout prueba teste 测试 测试集",
}
_SPLIT_OF = {word: split for split, words in _WORDS.items() for word in words.split()}
_FILLER = r"seg|sets?|data(?:sets?|n)?|images?|imgs?|photos|files|split|folder|dir"
_GLUED = re.compile(f"(.+?)(?:{_FILLER})*")


def split_named(name: str) -> str | None:
    """The split that a name stands for and says nothing but, as in `Training` or `test_set`."""
    split, rest = find_split(name)
    return split if says_nothing(rest) else None


def says_nothing(name: str) -> bool:
    """Whether a name has only words such as `images` and `data`."""
    return all(re.fullmatch(_FILLER, word.lower()) for word in _words(name))


def find_split(name: str) -> tuple[str | None, str]:
    """The split that any word of a name stands for, as in `chest_test`, and the name's rest."""
    name = re.sub(r"(?i)\b(hold|held|train)[ _+-](out|val)(?![a-z])", r"\1\2", name)
    found = {word: split for word in _words(name) if (split := _split_of(word))}
    if len(set(found.values())) != 1:
        return None, name
    word, split = next(iter(found.items()))
    return split, unicodedata.normalize("NFC", name).replace(word, "", 1).strip(" _-.")


def _split_of(word: str) -> str | None:
    plain = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    glued = _GLUED.fullmatch(plain.lower())
    return _SPLIT_OF.get(glued[1]) if glued else None


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced)
