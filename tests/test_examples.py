import re
import runpy

import numpy as np
import pytest
from PIL import Image

from tests.conftest import ROOT


@pytest.mark.slow
def test_the_segmenter_learns_with_either_recipe(tmp_path, monkeypatch, capsys):
    for number, (y, x) in enumerate(np.random.default_rng(0).integers(40, size=(9, 2))):
        mask = np.zeros((96, 128), np.uint8)
        mask[y : y + 50, x : x + 70] = 1
        for folder, suffix, pixels in [("images", "jpg", 40 + 170 * mask), ("masks", "png", mask)]:
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / folder / f"{number}.{suffix}")
    options = ["--classes=2", "--sizes=4", "--seeds=1", "--steps=40"]
    monkeypatch.setattr("sys.argv", ["segmentation.py", str(tmp_path), *options])
    runpy.run_path(str(ROOT / "examples" / "segmentation.py"), run_name="__main__")
    scores = [*map(float, re.findall(r"mean IoU ([\d.]+)", capsys.readouterr().out))]
    assert len(scores) == 2 and min(scores) > 80
