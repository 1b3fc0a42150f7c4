import pytest

from tests import tiny
from tests.models import stored_vits


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return tiny.write_data(tmp_path_factory.mktemp("data") / "tiny.npz")


@pytest.fixture(scope="session")
def vit(tmp_path_factory):
    """The folder of a tiny pretrained ViT."""
    return stored_vits.write(tmp_path_factory.mktemp("vit"), "dinov2")
