"""Starts the installed `randms label` on a new photo, and asks for all that its page needs."""

import json
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

from PIL import Image

PAGE = Path(__file__).parents[1] / "train_lib" / "labelling" / "page"

Path("pile").mkdir()
Image.radial_gradient("L").save("pile/photo.png")
command = [Path(sys.executable).with_name("randms"), "label", "pile", "--no-browser"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        address = server.stdout.readline().strip()
        for file in PAGE.iterdir():
            assert urlopen(address + file.name).read() == file.read_bytes(), file
        ask = Request(f"{address}api/state", b"{}", {"Content-Type": "application/json"})
        deadline = time.monotonic() + 300
        while (state := json.load(urlopen(ask)))["read"] < 1:
            assert not state["problems"] and time.monotonic() < deadline, state
            time.sleep(1)
    finally:
        server.terminate()
