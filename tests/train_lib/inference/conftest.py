import numpy as np
import pytest
from PIL import Image

from randms.train_lib.commands.cli import main
from randms.train_lib.config import override
from randms.train_lib.training.run import train_and_evaluate

CLASSES = ("-5", "=1+1", "bée, big")


@pytest.fixture(scope="session")
def photo_run(tmp_path_factory):
    """A folder of JPEGs with no split, the folder of a short run on it, and that run's result."""
    root, random = tmp_path_factory.mktemp("photo_run"), np.random.default_rng(0)
    for channel, name in enumerate(CLASSES):
        (root / "photos" / name).mkdir(parents=True)
        for i in range(10):
            pixels = random.integers(0, 150, (3, 4, 3), np.uint8)
            pixels[..., channel] += 100
            Image.fromarray(pixels).resize((120 + i, 90)).save(root / "photos" / name / f"{i}.jpg")
    changes = {"data.source": str(root / "photos"), "data.image_size": 8, "model.width": 4}
    changes |= {"augment.name": "none", "train.steps": 30, "train.batch_size": 8}
    changes |= {"train.checkpoint_every": 30}
    result = train_and_evaluate(override({}, changes), root / "run")
    return root / "photos", root / "run", result


@pytest.fixture
def command(capsysbinary):
    """Runs the command line, and returns its exit status, output and errors."""

    def command(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsysbinary.readouterr()
        return status, out.decode(), err.decode()

    return command
