"""One labelling of one folder: what to ask next, and what each decision changes."""

import contextlib
import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from randms.train_lib import outputs, scores
from randms.train_lib.data.dataset import ranks_in_class
from randms.train_lib.data.readers import files
from randms.train_lib.data.readers.class_names import class_name, means_unlabelled, twins
from randms.train_lib.data.readers.layouts import Place, read_layout
from randms.train_lib.data.readers.table_columns import is_missing
from randms.train_lib.errors import UsageError
from randms.train_lib.features.heads import Head
from randms.train_lib.features.selection import select
from randms.train_lib.inference.model import Model
from randms.train_lib.labelling.labels_file import (
    CHOSEN,
    CONFIRMED,
    FOLDER,
    RANDOM,
    Changes,
    Entry,
    LabelsFile,
)
from randms.train_lib.labelling.learner import MOST_LABELS, Labels, Learner
from randms.train_lib.labelling.pile import GONE, Photo, Pile, rows
from randms.train_lib.labelling.reviewing import ODDS
from randms.train_lib.spreadsheet import as_text

TEST_EVERY = 5  # Labels.
WINDOW = 10_000  # Unlabelled photos that are ranked at a time.
LONGEST_NAME, MOST_CLASSES = 100, 1000
NONE = "something else"  # The class that the model has for photos that are of none.


class Step(NamedTuple):
    """How to undo one."""

    made: Changes
    undo: Changes
    classes: list[str]


class Session:
    """Its caller lets in one thread at a time, but for the one that reads the pile."""

    def __init__(self, pile: Pile, labels: LabelsFile, classes: Sequence[str] = ()) -> None:
        self.pile, self.labels, self.learner = pile, labels, Learner(pile)
        self.version, self.steps, self.reserved = 0, list[Step](), list[Photo]()
        self.notice = ""  # The latest thing that happened outside the page.
        self._named = labels.path.with_name(f".{labels.path.name}.classes.json")
        self._order: list[str] = outputs.read_json(self._named) if self._named.exists() else []
        self._rejected: set[tuple[Photo, str]] = set()
        self._checked_again: set[tuple[Photo, str]] = set()
        self._is_picture: dict[Path, bool] = {}
        for name in classes:
            if class_name(name) not in self.classes:
                self._order.append(self._checked(name))

    @property
    def classes(self) -> list[str]:
        """In the order of their keys."""
        used = (entry.label for entry in self.labels.entries.values() if entry.label)
        return [*dict.fromkeys([*self._order, *used])]

    def scan(self, folder: Path) -> None:
        """Finds the folder's photos as they are now, and those that the labels name elsewhere."""
        found = files.walk(Path(os.path.abspath(folder)))  # noqa: PTH100
        new = [path for path in found if path not in self._is_picture]
        self._is_picture |= dict.fromkeys(new, False) | dict.fromkeys(files.sort_out(new)[0], True)
        self.find([path for path in found if self._is_picture[path]])

    def find(self, paths: Collection[Path]) -> None:
        labelled = {*self.labels.entries}
        self.pile.update([*paths, *filter(Path.is_file, labelled - {*paths})], first=labelled)
        free = (p for p in self.pile.photos if not p.problem and self._split(p) in ("", "test"))
        self.reserved = self.pile.at_random(free)

    def catch_up(self) -> None:
        """With what other programs have done to the labels, and with photos that have moved."""
        if self.labels.refresh():
            self.version += 1
            self.notice = f"Another program changed {self.labels.path.name}, so it was read again."
        if self.pile.waiting or not (stray := {*self.missing(), *self.changed()}):
            return
        entries = self.labels.entries
        free = (p for p in self.pile.photos if p.path not in entries or p.path in stray)
        places = {photo.digest: photo.path for photo in free if photo.is_ready}
        moves = {
            x: places.pop(entries[x].digest) for x in sorted(stray) if entries[x].digest in places
        }
        if moves:
            replaced = [x.name for x in moves.values() if x in entries and x not in moves]
            self.labels.change(dict.fromkeys(moves) | {new: entries[x] for x, new in moves.items()})
            self.version += 1
            self.notice = f"Photos have moved, and their labels went with them: {len(moves)}."
            if replaced:
                self.notice += f" They took the place of labelled ones: {files.some(replaced)}."

    def changed(self) -> list[Path]:
        """The labelled paths that now hold another file."""
        entries = self.labels.entries
        photos = self._ready(lambda entry: entry.digest)
        return [photo.path for photo in photos if photo.digest != entries[photo.path].digest]

    def missing(self) -> list[Path]:
        """The paths in the labels at which there is no photo."""
        known = self.pile.by_path
        return [p for p in self.labels.entries if p not in known or known[p].problem == GONE]

    # What to show.

    def to_label(self, count: int, shown: Collection[Photo] = ()) -> list[Photo]:
        """Those most worth labelling beside `shown`, and now and then one for the test."""
        taken, (labels, _) = {*shown}, self._training()
        pool = [photo for photo in self._unreserved() if photo not in taken][:WINDOW]
        owed = len(labels) // TEST_EVERY - len(self._tested()) - sum(map(self.is_test, shown))
        tests = [p for p in self._undecided(self.reserved) if p not in shown]
        tests = tests[: max(min(owed, 1 + count // TEST_EVERY), count - len(pool), 0)]
        if not pool or count == len(tests):
            return tests
        decided = self._ready(lambda entry: entry.split == "train")[-WINDOW // 5 :]
        known = self.pile.sketches[rows([*decided, *(photo for photo in shown if photo.is_ready)])]
        head = self.head() if labels else None
        logits = self.learner.logits(head, rows(pool)) if head else None
        chosen = select(self.pile.sketches[rows(pool)], known, logits, count - len(tests))
        return [*(pool[i] for i in chosen), *tests]

    def to_confirm(self, name: str, count: int) -> list[Photo]:
        """The photos that the model takes for this class, the surest first."""
        pool, answers, leads = self._predictions()
        order = (i for i in np.argsort(-leads, kind="stable") if answers[i] == name)
        return [pool[i] for i in order if (pool[i], name) not in self._rejected][:count]

    def confirmable(self) -> dict[str, int]:
        pool, answers, _ = self._predictions()
        kept = [
            a for photo, a in zip(pool, answers, strict=True) if (photo, a) not in self._rejected
        ]
        return {name: kept.count(name) for name in self.classes}

    def doubtful(self, count: int) -> dict[Photo, str]:
        """Labels that another class fits far better, with that class. A test label is never one.

        To correct only those that the model disagrees with would flatter it.
        """
        labels, classes = self._training()
        if (p := self.learner.held_out(labels, classes)) is None:
            return {}
        given = p[np.arange(len(p)), [classes.index(name) for _, name in labels]]
        photos = {photo.row: photo for photo in self.pile.photos}
        order = [i for i in np.argsort(given, kind="stable") if p[i].max() > ODDS * given[i]]
        order = [
            i for i in order if (photos[labels[i][0]], labels[i][1]) not in self._checked_again
        ]
        return {photos[labels[i][0]]: classes[p[i].argmax()] for i in order[:count]}

    def decided(self, name: str | None, count: int) -> list[Photo]:
        """The latest of one class, or of those that have none."""
        return self._ready(lambda entry: entry.label == (name or ""))[: -count - 1 : -1]

    def like(self, photo: Photo, count: int) -> list[Photo]:
        pool = self._unreserved()
        cosines = (self.pile.sketches @ self.pile.sketches[rows([photo])[0]])[rows(pool)]
        return [pool[i] for i in np.argsort(-cosines, kind="stable")[:count]]

    def matching(self, phrase: str, count: int) -> list[Photo]:
        if not (pool := self._unreserved()):
            return []
        if (head := self.learner.phrase(phrase)) is None:
            raise UsageError("To find photos by a phrase, start with --config=finetune:best.")
        return [pool[i] for i in np.argsort(-self.learner.logits(head, rows(pool))[:, 0])[:count]]

    def guesses(self, photos: Sequence[Photo]) -> list[str]:
        """None is shown for a test photo, where it could sway the label."""
        if not (head := self.head()) or not photos:
            return [""] * len(photos)
        answers, (_, classes) = self.learner.logits(head, rows(photos)).argmax(1), self._training()
        return ["" if self.is_test(p) else classes[i] for p, i in zip(photos, answers, strict=True)]

    def accuracy(self) -> dict[str, Any] | None:
        """On the random test: now, with its interval, and as it was with fewer labels."""
        (labels, classes), tested = self._training(), self._tested()
        if not tested or not self.head():
            return None
        truth, course = np.array([self._class_of(photo) for photo in tested]), []
        for count in [*(2**n for n in range(2, 10) if 2**n < len(labels)), len(labels)]:
            if head := self.learner.head(labels[:count], classes):
                answers = np.array(classes)[self.learner.logits(head, rows(tested)).argmax(1)]
                course.append([count, float(np.mean(answers == truth))])
        share = course[-1][1]
        interval = scores.wilson(share, len(tested))
        return {"accuracy": share, "interval": interval, "tested": len(tested), "course": course}

    def head(self) -> Head | None:
        return self.learner.head(*self._training()) if len(self.pile.features) else None

    def model(self) -> Model | None:
        return self.pile.model(head, self._training()[1]) if (head := self.head()) else None

    def is_test(self, photo: Photo) -> bool:
        split = self._split(photo)
        return split == "test" if split else photo in self.reserved

    # Decisions. Each is one step to undo.

    def label(self, photos: Sequence[Photo], name: str, origin: str = CHOSEN) -> None:
        """`name` is "" with the origins that have no label."""
        if name not in (self.classes if origin in (CHOSEN, CONFIRMED) else [""]):
            raise UsageError(
                f"There is no class {name!r}. It may have been renamed in another tab."
            )

        def entry(photo: Photo) -> Entry:
            before = self.labels.entries.get(photo.path)
            split = self._split(photo) or ("test" if self.is_test(photo) else "train")
            why = RANDOM if name and photo in self.reserved and split == "test" else origin
            return Entry(name, split, why, photo.digest, before.cells if before else ())

        if origin == CONFIRMED:  # Another tab may have labelled some meanwhile.
            photos = self._undecided(photos)
        again = {(photo, name) for photo in photos if photo.path in self.labels.entries}
        self._step({photo.path: entry(photo) for photo in photos}, self._order)
        self._checked_again |= again

    def confirm(self, name: str, right: Sequence[Photo], wrong: Sequence[Photo]) -> None:
        self.label(right, name, CONFIRMED)
        self._rejected |= {(photo, name) for photo in wrong}

    def add_class(self, name: str) -> None:
        self._step({}, [*self.classes, self._checked(name)])

    def rename_class(self, old: str, new: str) -> None:
        """To the name of another class, that merges the two."""
        if old not in self.classes:
            raise UsageError(f"There is no class {old!r}.")
        if new == old:
            return
        new = new if new in self.classes else self._checked(new, instead_of=old)
        entries = self.labels.entries.items()
        changes = {path: entry._replace(label=new) for path, entry in entries if entry.label == old}
        order = [name for name in self.classes if name != old or new not in self.classes]
        self._step(changes, [new if name == old else name for name in order])

    def folder_labels(self, root: Path) -> dict[Photo, Entry]:
        """For photos with no row, the class and split that `train` reads in their folders."""
        root = Path(os.path.abspath(root))  # noqa: PTH100
        depth, photos = len(root.parts), [p for p in self.pile.photos if not p.problem]
        folders = {p: p.path.parts[depth:-1] for p in photos if p.path.parts[:depth] == root.parts}
        try:
            places = read_layout(
                [f for f in {*folders.values()} if not any(map(means_unlabelled, f))]
            )
        except ValueError:  # They could be read in several ways.
            return {}
        if len({place.label for place in places.values()}) < 2:
            return {}
        has_splits, reserved = any(x.split != "train" for x in places.values()), {*self.reserved}

        def entry(photo: Photo, place: Place) -> Entry:
            split = "test" if photo in reserved and not has_splits else place.split
            return Entry(class_name(place.label), split, FOLDER, photo.digest)

        free = {p: folder for p, folder in folders.items() if p.path not in self.labels.entries}
        return {p: entry(p, places[folder]) for p, folder in free.items() if folder in places}

    def take_folder_labels(self, root: Path) -> None:
        found = self.folder_labels(root)
        names = {entry.label for entry in found.values()} - {*self.classes}
        changes = {photo.path: entry for photo, entry in found.items()}
        self._step(changes, [*self.classes, *map(self._checked, sorted(names))])

    def undo(self) -> None:
        """A row that another program has changed since is left as it is."""
        if not self.steps:
            raise UsageError("There is nothing to undo.")
        self.labels.refresh()
        made, undo, classes = self.steps[-1]
        now = {path: self.labels.entries.get(path) for path in made}
        same = [path for path, x in made.items() if (x and x[:3]) == ((y := now[path]) and y[:3])]
        self._apply({path: undo[path] for path in same}, classes)
        self.steps.pop()
        self._rejected.clear()

    def _step(self, changes: Changes, classes: list[str]) -> None:
        before = self._order
        self.steps.append(Step(changes, self._apply(changes, classes), before))

    def _apply(self, changes: Changes, classes: list[str]) -> Changes:
        undo = self.labels.change(changes) if changes else {}
        if classes != self._order:
            with contextlib.suppress(OSError):  # It holds only their order, and empty ones.
                outputs.write_whole(self._named, json.dumps(classes).encode())
        self._order, self.version = classes, self.version + 1
        return undo

    def _checked(self, name: str, instead_of: str = "") -> str:
        """A name that a spreadsheet and `train` would both read as it is."""
        name, others = class_name(name.strip()), [x for x in self.classes if x != instead_of]
        if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            raise UsageError(f"A class's name takes 1 to {LONGEST_NAME} printable characters.")
        if as_text(name) != name:
            raise UsageError(f"A spreadsheet would run {name!r} as a formula. Begin it otherwise.")
        if is_missing(name) or means_unlabelled(name) or name in (NONE, "?", "-"):
            raise UsageError(f"{name!r} would be read as no label. Choose another name.")
        if name in others or any(name in pair and len(name) > 1 for pair in twins([*others, name])):
            raise UsageError(f"There is already a class like {name!r}.")
        if len(others) >= MOST_CLASSES:
            raise UsageError(f"The page takes at most {MOST_CLASSES} classes.")
        return name

    def _training(self) -> tuple[Labels, tuple[str, ...]]:
        """A learner takes the first so many: a share of each class, with confirmed ones last."""
        photos = self._ready(lambda entry: entry.split == "train" and entry.has_class)
        photos.sort(key=lambda photo: self.labels.entries[photo.path].origin == CONFIRMED)
        labels = tuple((photo.row or 0, self._class_of(photo)) for photo in photos)
        if len(labels) > MOST_LABELS:
            ranks = ranks_in_class(np.array([name for _, name in labels]))
            labels = tuple(labels[i] for i in np.argsort(ranks, kind="stable"))
        has_none = any(name == NONE for _, name in labels)
        return labels, (*self.classes, NONE) if has_none else tuple(self.classes)

    def _predictions(self) -> tuple[list[Photo], list[str], np.ndarray]:
        if not (head := self.head()) or not (pool := self._unreserved()[:WINDOW]):
            return [], [], np.zeros(0)
        logits, (_, classes) = self.learner.logits(head, rows(pool)), self._training()
        return pool, [classes[i] for i in logits.argmax(1)], scores.margins(logits)

    def _tested(self) -> list[Photo]:
        """A copy of a training photo does not count."""
        learnt = {p.digest for p in self._ready(lambda x: x.split == "train" and x.has_class)}
        tests = self._ready(lambda entry: entry.split == "test" and entry.has_class)
        return [photo for photo in tests if photo.digest not in learnt]

    def _class_of(self, photo: Photo) -> str:
        return self.labels.entries[photo.path].label or NONE

    def _split(self, photo: Photo) -> str:
        """Nothing if it has none yet. An undecided row says "train" only for want of another."""
        entry = self.labels.entries.get(photo.path)
        is_open = not entry or (entry.split == "train" and not entry.label and not entry.origin)
        return entry.split if entry and not is_open else ""

    def _ready(self, wanted: Any) -> list[Photo]:
        """Those whose entries are `wanted`, the oldest first."""
        known: Mapping[Path, Photo] = self.pile.by_path
        found = (known.get(path) for path, entry in self.labels.entries.items() if wanted(entry))
        return [photo for photo in found if photo and photo.is_ready]

    def _undecided(self, photos: Sequence[Photo] | None = None) -> list[Photo]:
        """A copy of a decided photo is left out. A row with neither label nor origin is open."""
        decided = {photo.digest for photo in self._ready(lambda entry: entry.label or entry.origin)}
        photos = self.pile.distinct() if photos is None else photos
        return [photo for photo in photos if photo.is_ready and photo.digest not in decided]

    def _unreserved(self) -> list[Photo]:
        reserved = {photo.digest for photo in self.reserved}
        return [photo for photo in self._undecided() if photo.digest not in reserved]
