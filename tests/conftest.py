"""Four CPU devices, strict broadcasting, a private cache, and the data that tests share."""

import os
from pathlib import Path

os.environ["JAX_NUM_CPU_DEVICES"] = "4"

import jax
import numpy as np
import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parents[1]

# A wrongly broadcast λ is the likeliest silent fault in a mixer.
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RANDMS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def few_programs():
    """Each compiled program holds memory mappings, of which Linux gives a process only 65,530."""
    yield
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_text().count("\n") > 20_000:
        jax.clear_caches()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real images that may not be published with the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real images in {folder}")
    return folder


@pytest.fixture(scope="session")
def photos(request):
    """64 CIFAR-100 images, or as many from the .npz that RANDMS_TEST_PHOTOS names."""
    given = os.environ.get("RANDMS_TEST_PHOTOS")
    with np.load(given or request.getfixturevalue("shared_data") / "cifar100_100.npz") as arrays:
        return arrays["x_train"][:: 1 if given else 150][:64].copy()


@pytest.fixture(scope="session")
def hub_weights():
    """Gives the weights file of a repository on the Hugging Face hub."""
    import huggingface_hub

    from randms.models.hub import PINNED

    def fetch(repository):
        try:
            return Path(
                huggingface_hub.hf_hub_download(
                    repository, "model.safetensors", revision=PINNED.get(repository)
                )
            )
        except OSError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no model hub: {error}")

    return fetch
