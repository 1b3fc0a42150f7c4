"""A hub of our own, as the files that its client would have cached."""

from unittest.mock import Mock

import pytest
from huggingface_hub import errors

from randms.models import hub
from randms.models.pretrained_vit import PretrainedViT
from tests.models.stored_vits import write

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def download(tmp_path, monkeypatch):
    """The repository has two commits in the cache, and `main` is the newer."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for commit, layout in [(OLD, "dinov2"), (NEW, "registers")]:
        (folder := tmp_path / "models--lab--vit" / "snapshots" / commit).mkdir(parents=True)
        write(folder, layout)
    (refs := tmp_path / "models--lab--vit" / "refs").mkdir()
    (refs / "main").write_text(NEW)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", asked := Mock(side_effect=OSError))
    return asked


def test_a_card_records_the_commit_and_a_cached_file_needs_no_network(download, monkeypatch):
    def read(source):
        card = PretrainedViT.read_card(source)
        return card["revision"], card["registers"]

    assert (read("lab/vit"), read(f"lab/vit@{OLD}")) == ((NEW, 2), (OLD, 0))
    monkeypatch.setitem(hub.PINNED, "lab/vit", OLD)
    assert (read("lab/vit"), read(f"lab/vit@{NEW}")) == ((OLD, 0), (NEW, 2))
    download.assert_not_called()


def test_the_weights_are_those_of_the_card_wherever_main_has_moved(download):
    card = PretrainedViT.read_card(f"lab/vit@{OLD}")
    assert PretrainedViT(2, weights="lab/vit", card=card).source() == f"lab/vit@{OLD}"


def test_local_weights_that_changed_are_not_taken_for_those_of_the_card(tmp_path):
    model = PretrainedViT(2, weights=write(tmp_path, "dinov2"))
    write(tmp_path, "registers")
    with pytest.raises(ValueError, match="has changed"):
        model.source()


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        (errors.GatedRepoError, "Accept its terms"),
        (errors.RepositoryNotFoundError, "spelling"),
        (errors.RevisionNotFoundError, "has no revision"),
        (errors.RemoteEntryNotFoundError, "saved as safetensors"),
    ],
)
def test_each_failure_names_its_own_cure(download, error, cure):
    download.side_effect = error("", response=Mock(headers={}))
    with pytest.raises(ValueError, match=cure):
        hub.revision("lab/other")
