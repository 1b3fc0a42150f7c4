"""The labelling page's server, which answers only on loopback and to the token in its address."""

import contextlib
import io
import logging
import secrets
import threading
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import flask
import pydantic

from randms.train_lib import data
from randms.train_lib.data.readers.files import some
from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.inference import heatmaps
from randms.train_lib.labelling.labels_file import NONE_OF_THEM, SKIPPED
from randms.train_lib.labelling.pile import GONE, Photo
from randms.train_lib.labelling.session import Session
from randms.train_lib.labelling.training import Training

logger = logging.getLogger(__name__)

HOSTS = ["127.0.0.1", "localhost"]  # At any port, which `ssh -L` may change.
SIDES = {"small": 384, "large": 2048}
FIRST_SCREEN_FROM = 96  # Photos.
SECONDS_A_SCAN = 3
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Numbers = Annotated[list[pydantic.NonNegativeInt], pydantic.Field(max_length=1000)]


class Ask(pydantic.BaseModel):
    view: Literal["label", "confirm", "check", "done", "like", "search"]
    count: Annotated[int, pydantic.Field(ge=1, le=200)]
    text: Annotated[str, pydantic.Field(max_length=500)] = ""  # A class, or a phrase.
    photos: Numbers = []  # Those that are shown already, or the one to match.


class Act(pydantic.BaseModel):
    action: Literal["label", "skip", "none", "confirm", "add", "rename", "folders", "undo", "train"]
    text: str = ""
    to: str = ""
    photos: Numbers = []
    wrong: Numbers = []


class Labeller:
    """What the page asks of a session, and the thread that reads its photos meanwhile."""

    def __init__(self, session: Session, folder: Path, train_flags: Sequence[str]) -> None:
        self.session, self.folder, self._train_flags = session, folder, train_flags
        self.lock, self._stopped = threading.Lock(), threading.Event()
        self._training: Training | None = None
        self._failure = ""
        self._reader = threading.Thread(target=self._read_photos, daemon=True)

    def start(self) -> None:
        self._reader.start()

    def stop(self) -> None:
        self._stopped.set()
        self._reader.join()
        if self._training:
            self._training.stop()

    def state(self) -> dict[str, Any]:
        session, pile, problems = self.session, self.session.pile, [self._failure]
        try:
            session.catch_up()
        except UsageError as error:
            problems.append(f"{error} Nothing can be saved until that is mended.")
        if missing := session.missing():
            problems.append(
                f"Labelled photos are missing, and their rows are kept: {self._some(missing)}."
            )
        if changed := session.changed():
            problems.append(
                f"Photos have changed since they were labelled: {self._some(changed)}. If their "
                "labels still hold, give them again."
            )
        if broken := [p for p in pile.photos if p.problem not in ("", GONE)]:
            paths = [photo.path for photo in broken]
            problems.append(f"Cannot read {self._some(paths)} ({broken[0].problem}).")
        entries, ready = session.labels.entries.values(), sum(p.is_ready for p in pile.photos)
        labels = [entry.label for entry in entries]
        return {
            "version": session.version,
            "folder": self.folder.resolve().name,
            "file": session.labels.path.name,
            "classes": [{"name": name, "count": labels.count(name)} for name in session.classes],
            "without": sum(not entry.label and bool(entry.origin) for entry in entries),
            "read": ready,
            "total": sum(not photo.problem for photo in pile.photos),
            "waiting": len(pile.waiting),
            "started": ready >= FIRST_SCREEN_FROM or not pile.waiting,
            "undoable": bool(session.steps),
            "searchable": pile.backbones[-1].reads_text,
            "notice": session.notice,
            "problems": [*filter(None, problems)],
            "training": self._training and self._training.state(),
        }

    def summary(self) -> dict[str, Any]:
        """What takes the model to work out."""
        folders = sorted({x.label for x in self.session.folder_labels(self.folder).values()})
        return {"test": self.session.accuracy(), "folders": folders[:100]}

    def photos(self, ask: Ask) -> dict[str, Any]:
        session, given, others = self.session, self.numbered(ask.photos), dict[str, Any]()
        guesses = None
        match ask.view:
            case "label":
                photos = session.to_label(ask.count, given)
            case "confirm":
                photos = session.to_confirm(ask.text, ask.count)
                others = {"counts": [*session.confirmable().items()]}
            case "check":
                doubts = session.doubtful(ask.count)
                photos, guesses = [*doubts], [*doubts.values()]
            case "done":
                photos = session.decided(ask.text, ask.count)
            case "like":
                photos = session.like(given[0], ask.count) if given and given[0].is_ready else []
            case "search":
                photos = session.matching(ask.text, ask.count)
        guesses = guesses or session.guesses(photos)
        return {"photos": [*map(self._described, photos, guesses)], **others}

    def act(self, act: Act) -> None:
        session, photos = self.session, self.numbered(act.photos)
        session.catch_up()
        match act.action:
            case "label":
                session.label(photos, act.text)
            case "skip":
                session.label(photos, "", SKIPPED)
            case "none":
                session.label(photos, "", NONE_OF_THEM)
            case "confirm":
                session.confirm(act.text, photos, self.numbered(act.wrong))
            case "add":
                session.add_class(act.text)
            case "rename":
                session.rename_class(act.text, act.to)
            case "folders":
                session.take_folder_labels(self.folder)
            case "undo":
                session.undo()
            case "train" if not (self._training and self._training.is_running):
                known = session.pile.by_path
                usable = [x for x in session.labels.entries if x in known and not known[x].problem]
                self._training = Training(session.labels, usable, self._train_flags)

    def numbered(self, numbers: Sequence[int]) -> list[Photo]:
        if any(number >= len(self.session.pile.photos) for number in numbers):
            flask.abort(404)
        return [self.session.pile.photos[number] for number in numbers]

    def _described(self, photo: Photo, guess: str) -> dict[str, Any]:
        entry = self.session.labels.entries.get(photo.path)
        return {
            "id": photo.number,
            "name": self._some([photo.path]),
            "digest": photo.digest,
            "label": entry and (entry.label or entry.origin),
            "guess": guess,
            "test": self.session.is_test(photo),
        }

    def _some(self, paths: Sequence[Path]) -> str:
        root = self.folder.absolute()
        return some([x.relative_to(root) if x.is_relative_to(root) else x for x in paths])

    def _read_photos(self) -> None:
        session, next_scan = self.session, time.monotonic() + SECONDS_A_SCAN
        while not self._stopped.is_set():
            try:
                if session.pile.waiting:
                    session.pile.embed_some()
                elif not self._stopped.wait(max(next_scan - time.monotonic(), 0)):
                    started = time.monotonic()
                    session.scan(self.folder)
                    next_scan = started + max(SECONDS_A_SCAN, 20 * (time.monotonic() - started))
                self._failure = ""
            except (RandmsError, OSError) as error:
                self._failure = f"Cannot read more photos just now: {error}"
                self._stopped.wait(SECONDS_A_SCAN)


def create_app(labeller: Labeller, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder="page", static_url_path=f"/{token}")
    app.config.update(TRUSTED_HOSTS=HOSTS, MAX_CONTENT_LENGTH=2**20)

    @app.before_request
    def admit() -> None:
        request = flask.request
        if request.origin not in (None, f"http://{request.host}"):
            flask.abort(403)

    @app.after_request
    def harden(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(UsageError)
    def explain(error: UsageError) -> Any:
        return {"error": str(error)}, 409

    @app.errorhandler(pydantic.ValidationError)
    def refuse(error: pydantic.ValidationError) -> Any:
        return {"error": error.errors()[0]["msg"]}, 400

    @app.get(f"/{token}/")
    def page() -> Any:
        return app.send_static_file("index.html")

    @app.get(f"/{token}/photo/<int:number>/<any(small, large):size>")
    def photo(number: int, size: str) -> Any:
        """Always encoded afresh, so that nothing but a picture's pixels can be served."""
        (found,) = labeller.numbered([number])
        try:
            with warnings.catch_warnings(action="ignore"):
                image = data.for_display(found.path, SIDES[size], enlarge=False)
        except Exception:  # Pillow's decoders raise a dozen kinds. The next scan names it.
            flask.abort(404)
        image.save(file := io.BytesIO(), "JPEG", quality=92)
        return file.getvalue(), {
            "Content-Type": "image/jpeg",
            "Cache-Control": "private, max-age=600",
        }

    @app.get(f"/{token}/photo/<int:number>/heatmap")
    def heatmap(number: int) -> Any:
        (found,), name = labeller.numbered([number]), flask.request.args["class"]
        with labeller.lock:
            model = labeller.session.model()
        if not model or name not in model.class_names or not found.is_ready:
            flask.abort(404)
        picture = heatmaps.drawn(model, found.path, model.class_names.index(name))
        return picture, {"Content-Type": "image/png", "Cache-Control": "no-store"}

    @app.post(f"/{token}/api/<any(state, summary, photos, act):name>")
    def api(name: str) -> Any:
        body = flask.request.get_json()
        with labeller.lock:
            if name == "photos":
                return labeller.photos(Ask.model_validate(body))
            if name == "act":
                labeller.act(Act.model_validate(body))
            return labeller.summary() if name == "summary" else labeller.state()

    return app


def add_one_time_address(app: flask.Flask, token: str) -> str:
    """A path that leads to the page once. Other users can see the browser's command line."""
    once, unused = secrets.token_urlsafe(24), [True]

    @app.get(f"/{once}")
    def enter() -> Any:
        with contextlib.suppress(IndexError):
            return unused.pop() and flask.redirect(f"/{token}/")
        flask.abort(404)

    return f"/{once}"
