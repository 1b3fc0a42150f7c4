import pytest

from tests import tiny


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return tiny.write_data(tmp_path_factory.mktemp("data") / "tiny.npz")
