import functools
import http.server
import socket
import threading

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def cifar(shared_data):
    """200 real images and their labels."""
    with np.load(shared_data / "cifar100_100.npz") as arrays:
        return arrays["x_train"][:200].copy(), arrays["y_train"][:200].copy()


@pytest.fixture
def save(tmp_path):
    """Writes a different picture of noise at each path, and returns their folder."""
    random = np.random.default_rng(0)

    def save(*paths, size=(8, 8)):
        for path in paths:
            file = tmp_path / "photos" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)).save(file, "PNG")
        return tmp_path / "photos"

    return save


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("RANDMS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("TFDS_DATA_DIR", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def served(tmp_path):
    """A folder, and the loopback address that serves it."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def unreachable():
    """A loopback address on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
