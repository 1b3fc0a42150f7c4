"""The same training in plain PyTorch, fed by Pillow in DataLoader workers."""

import os
import random
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.optim import swa_utils

from benchmarks.speed import pillow_pipeline
from randms.train_lib import data


class Mixed(torch.utils.data.IterableDataset):
    """An endless stream of flip, crop and RandMSAugment."""

    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.padded = np.pad(images, [(0, 0), (4, 4), (4, 4), (0, 0)], "reflect")
        self.labels = np.eye(labels.max() + 1, dtype=np.float32)[labels]

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        i, y, x = random.randrange(len(self.padded)), random.randint(0, 8), random.randint(0, 8)
        image = self.padded[i, y : y + 32, x : x + 32]
        return image[:, :: random.choice([1, -1])], self.labels[i]

    def __iter__(self):
        while True:
            (own, own_label), (other, other_label) = self.draw(), self.draw()
            image, weight = pillow_pipeline.randmsaugment(own, other)
            yield image, (1 - weight) * own_label + weight * other_label


def small_cnn(classes: int) -> nn.Module:
    layers = []
    for before, width in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(before, width, 3, padding=1, bias=False), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        layers += [nn.Conv2d(width, width, 3, padding=1, bias=False)]
        layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, *_head(128, classes))


class WideBlock(nn.Module):
    def __init__(self, before: int, width: int, stride: int) -> None:
        super().__init__()
        self.entry = nn.Identity() if stride > 1 else _activation(before)
        self.body = nn.Sequential(
            nn.Conv2d(before, width, 3, stride, 1),
            _activation(width),
            nn.Conv2d(width, width, 3, 1, 1),
        )
        self.shortcut = nn.Conv2d(before, width, 1, stride) if before != width else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        entry = self.entry(x)
        return self.body(entry) + (self.shortcut(entry) if self.shortcut else x)


def wide_resnet(classes: int, depth: int, factor: int) -> nn.Module:
    layers, before = [nn.Conv2d(3, 16, 3, padding=1)], 16
    for stage in range(3):
        for block in range((depth - 4) // 6):
            width = 16 * factor * 2**stage
            layers.append(WideBlock(before, width, 2 if stage and not block else 1))
            before = width
    return nn.Sequential(*layers, _activation(before), *_head(before, classes))


def train(source: str, model: str, dtype: str, steps: int) -> Callable[[], int]:
    """A contender, for 32 px colour images."""
    dataset = data.load(source, per_class=25)
    classes, cuda = len(dataset.class_names), torch.cuda.is_available()
    device = "cuda" if cuda else "cpu"
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    net = (
        small_cnn(classes)
        if model == "small_cnn"
        else wide_resnet(classes, *map(int, model.split("_")[1:]))
    )
    net.to(device, memory_format=torch.channels_last)
    average = swa_utils.AveragedModel(net, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.999))
    optimizer = torch.optim.SGD(
        net.parameters(), 0.01, 0.9, weight_decay=5e-4, nesterov=True, fused=True
    )
    mean, std = (
        torch.tensor(x, device=device)
        for x in (dataset.preprocessing.mean, dataset.preprocessing.std)
    )
    loader = torch.utils.data.DataLoader(
        Mixed(dataset.train.images(), dataset.train.labels),
        batch_size=64,
        num_workers=min(max(os.cpu_count() // 2, 1), 8),
        pin_memory=cuda,
    )
    batches = iter(loader)

    def work() -> int:
        for _ in range(steps):
            images, labels = (x.to(device, non_blocking=True) for x in next(batches))
            with torch.autocast(device, torch.bfloat16, enabled=dtype == "bfloat16"):
                logits = net(((images - mean) / std).permute(0, 3, 1, 2))
                loss = nn.functional.cross_entropy(logits, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            average.update_parameters(net)
        loss.item()
        return steps * 64

    return work


def _activation(width: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(width, 1e-3), nn.LeakyReLU(0.1, inplace=True))


def _head(width: int, classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)]
