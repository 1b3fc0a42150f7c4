import pytest

from randms.configs import our_tables
from randms.train_lib.classifier import build_classifier
from randms.train_lib.commands.arguments import request_from
from randms.train_lib.commands.cli import parse
from randms.train_lib.config import load_config, override
from randms.train_lib.config.files import shipped
from randms.train_lib.data import Preprocessing
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.training.flops import training_flops_per_image
from randms.train_lib.training.run import train_and_evaluate

pytestmark = pytest.mark.slow


def flops(config, channels, classes):
    settings = ask(load_config(config))
    side, half = settings.data["image_size"], (0.5,) * channels
    pixels = Preprocessing((side, side, channels), half, half)
    an_image = training_flops_per_image(build_classifier(settings.model, pixels.shape, classes))
    return an_image * settings.train.batch_size * settings.train.steps


@pytest.mark.parametrize(("channels", "classes"), [(1, 2), (3, 100), (3, 1000)])
def test_the_cpu_size_keeps_its_budget_on_any_data(channels, classes):
    assert 8.5e13 < flops("fast", channels, classes) <= 1e14


def test_the_minute_keeps_its_budget_on_cifar100():
    assert 4.5e12 < flops("fast:minute", 3, 100) <= 5e12


def test_the_sizes_grow():
    minute, cpu, gpu = (flops(f"fast:{size}", 3, 100) for size in ("minute", "cpu", "gpu"))
    assert 10 * minute < cpu < gpu / 10


def test_a_narrow_and_short_fast_run_learns(tmp_path):
    small = {"model.width": 4, "model.members": 2, "train.batch_size": 32, "objective.drop": 1.0}
    short = {f"train.{name}": 100 for name in ("steps", "eval_every", "checkpoint_every")}
    config = override(load_config("fast"), {"augment.name": "mixup", **small, **short})
    assert train_and_evaluate(config, tmp_path)["accuracy"] > 0.5  # Chance is 0.1.


@pytest.mark.parametrize(
    ("command", "model", "optimizer"),
    [
        ("train", "small_cnn", "muon"),
        ("train --config.data.source=mine", "wavelet_fan", "muon"),
        ("preview --config.data.source mine", "wavelet_fan", "muon"),
        ("sweep --grid data.source=mine,yours", "wavelet_fan", "muon"),
        ("sweep --grid seed=0,1", "small_cnn", "muon"),
        ("compare --data=mine", "wavelet_fan", "muon"),
        ("train --config=default --config.data.source=mine", "small_cnn", "sgd"),
        ("train --config=finetune --config.data.source=mine", "pretrained_vit", "adamw"),
        ("train --config=finetune:resnet18", "pretrained_resnet18", "sgd"),
    ],
)
def test_what_a_command_trains_with(command, model, optimizer):
    settings = request_from(parse(command.split())[1])
    assert (settings.model.name, settings.train.optimizer) == (model, optimizer)


def test_the_papers_configs_use_sgd():
    papers = [name for name in shipped() if name.startswith(("randmsaugment_", "wemix_"))]
    assert {load_config(name).train.optimizer for name in papers} == {"sgd"}


def test_our_tables_compare_each_objective_with_the_plain_one():
    config, points = our_tables.get_config(), our_tables.get_sweep()
    objectives = {override(config, point)["objective"]["name"] for point in points}
    assert objectives == {"plain", "augdrop", "mixloss", "wemix"}
