import contextlib

import numpy as np
import pytest
from PIL import Image

from randms.train_lib import ask
from randms.train_lib.config import load_config
from randms.train_lib.fitting.frozen import frozen_model
from randms.train_lib.labelling.labels_file import LabelsFile
from randms.train_lib.labelling.pile import Pile
from randms.train_lib.labelling.session import Session

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def pile(tmp_path):
    """A folder of 90 noisy photos, each named after its colour."""
    random = np.random.default_rng(0)
    (folder := tmp_path / "pile").mkdir()
    for i in range(90):
        pixels = random.integers(120, size=(8, 8, 3)) + 120 * np.eye(3, dtype=int)[i % 3]
        Image.fromarray(pixels.astype("u1")).save(folder / f"{COLOURS[i % 3]} {i}.png")
    return folder


@pytest.fixture(scope="session")
def frozen(vit):
    changes = {"model.weights": vit, "data.image_size": 8}
    return frozen_model(ask(load_config("finetune:quick"), changes))


@pytest.fixture
def begin(frozen, pile):
    """Begins a session on the pile, after it has ended any earlier one."""
    with contextlib.ExitStack() as stack:

        def begin(classes=COLOURS):
            stack.close()
            labels = stack.enter_context(contextlib.closing(LabelsFile(pile.parent / "labels.csv")))
            session = Session(
                stack.enter_context(contextlib.closing(Pile(frozen))), labels, classes
            )
            return read(session, pile)

        yield begin


def read(session, folder):
    session.scan(folder)
    while session.pile.waiting:
        session.pile.embed_some()
    session.catch_up()
    return session


def colour(photo):
    return photo.path.name.split()[0]


def label_some(session, count):
    for _ in range(count):
        (photo,) = session.to_label(1)
        session.label([photo], colour(photo))
