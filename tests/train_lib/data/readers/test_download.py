import hashlib
import http.server
import threading

import numpy as np
import pytest

from randms.train_lib.data.readers.download import download
from randms.train_lib.errors import UsageError

CONTENT = np.random.default_rng(0).bytes(2**18)
FACTS = len(CONTENT), hashlib.sha256(CONTENT).hexdigest()


class Breaking(http.server.BaseHTTPRequestHandler):
    """Each answer breaks off after as many bytes as the server's next allowance."""

    def do_GET(self):
        start = int(self.headers["Range"][6:-1]) if self.server.ranges else 0
        self.server.starts.append(start)
        self.send_response(206 if self.server.ranges else 200)
        self.send_header("Content-Length", len(CONTENT) - start)
        self.end_headers()
        self.wfile.write(CONTENT[start:][: next(self.server.allowances, None)])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(cache):
    with http.server.HTTPServer(("127.0.0.1", 0), Breaking) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/set.tgz"
        server.starts, server.ranges = [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_broken_download_goes_on_at_once_and_in_a_later_run(server):
    server.allowances = iter([2**16, 2**16, 0, 0])
    with pytest.raises(UsageError, match="goes on from the 131,072 bytes"):
        download(server.url, *FACTS)
    path = download(server.url, *FACTS)
    assert server.starts == [0, 2**16, 2**17, 2**17, 2**17]
    assert path.read_bytes() == CONTENT
    assert list(path.parent.iterdir()) == [path]


def test_a_server_without_ranges_starts_again(server):
    server.allowances, server.ranges = iter([2**16]), False
    assert download(server.url, *FACTS).read_bytes() == CONTENT
