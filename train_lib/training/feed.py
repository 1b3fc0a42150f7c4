"""Which examples each step trains on, and how they reach the devices.

The order depends on (seed, step) alone, so there is no iterator to checkpoint.
"""

import collections
import functools
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from randms.train_lib import parallel
from randms.train_lib.config import Settings
from randms.train_lib.data import Split, without_labels
from randms.train_lib.training.step import Batch

PREFETCH = 4  # Batches read ahead.
POOL = 1  # Added to the seed of its order.


class Feed:
    """A training split that stays on the devices if it fits, and otherwise streams.

    With a `ratio`, each of its images is followed by so many from the `unlabelled` pool, in which
    the split's own are too. Without one, `targets` may take the place of its labels.
    """

    def __init__(
        self,
        split: Split,
        settings: Settings,
        unlabelled: Split | None = None,
        ratio: int = 0,
        devices: int | None = None,
        targets: np.ndarray | None = None,
    ) -> None:
        self._split, self._seed, self._train = split, settings.seed, settings.train
        self._ratio, self._devices = ratio, devices
        self._parts = (
            [split, without_labels(split), unlabelled] if ratio and unlabelled else [split]
        )
        labels = [part.labels for part in self._parts]
        self._labels = np.concatenate(labels) if targets is None else targets
        megabytes = len(self._labels) * np.prod(split.pixels.shape[1:]) / 2**20
        self.resident = bool(megabytes <= settings.train.resident_mb)
        _, self._sizes = np.unique(split.labels, return_counts=True)
        self._by_class = np.argsort(split.labels, kind="stable").astype(np.int32)

    def rows(self, step: int) -> np.ndarray:
        """The global batch of `step`, as positions in the split, or past its end in the pool."""
        size, count = self._train.batch_size, len(self._split)
        if self._train.balance:
            random = np.random.RandomState([self._seed, step])
            classes = random.randint(len(self._sizes), size=size)
            ends = self._sizes.cumsum()
            own = self._by_class[
                random.randint(ends[classes] - self._sizes[classes], ends[classes])
            ]
        else:
            own = self._sample(step, size, count)
        if not self._ratio:
            return own
        others = count + self._sample(step, size * self._ratio, len(self._labels) - count, POOL)
        return np.column_stack([own, others.reshape(size, -1)]).ravel()

    def batches(self, start: int) -> Iterator[Batch]:
        """This host's share of each batch from step `start` on."""
        steps = itertools.count(start)
        if self.resident:
            images, labels = parallel.replicate(
                (self._images(np.arange(len(self._labels))), self._labels), self._devices
            )
            for step in steps:
                yield Batch(images, labels, parallel.local_share(self.rows(step), self._devices))
        with ThreadPoolExecutor(1) as reader:
            ahead = collections.deque(
                reader.submit(self.read, next(steps)) for _ in range(PREFETCH)
            )
            for step in steps:
                ahead.append(reader.submit(self.read, step))
                yield ahead.popleft().result()

    def join(self, batches: Sequence[Batch], length: int) -> Batch:
        """Several steps' batches as one, whose `rows` has `length` lines. Spare lines hold -1."""
        padded = [*batches, *[batches[-1]] * (length - len(batches))]
        images, labels, _ = batches[0]
        rows = np.stack([batch.rows for batch in padded], axis=1)
        if not self.resident:
            images = np.concatenate([batch.images for batch in padded], axis=1)
            labels = np.concatenate([batch.labels for batch in padded], axis=1)
            rows += rows.shape[2] * np.arange(length, dtype=np.int32)[:, None]
        rows[:, len(batches) :] = -1
        return Batch(images, labels, rows)

    def read(self, step: int) -> Batch:
        """A batch that brings its own pixels, with a leading device axis."""
        rows = parallel.local_share(self.rows(step), self._devices)
        in_order = np.indices(rows.shape, np.int32)[1]
        return Batch(self._images(rows), self._labels[rows], in_order)

    def _sample(self, step: int, size: int, count: int, *stream: int) -> np.ndarray:
        # Unlike NumPy's newer generators, RandomState promises the same stream in every release.
        if self._train.sampling == "replacement":
            random = np.random.RandomState([self._seed, step, *stream])
            return random.randint(count, size=size, dtype=np.int32)
        first_epoch, offset = divmod(step * size, count)
        pieces, wanted = [], size
        for epoch in itertools.count(first_epoch):
            pieces.append(_shuffled((self._seed, epoch, *stream), count)[offset : offset + wanted])
            offset, wanted = 0, wanted - len(pieces[-1])
            if not wanted:
                break
        return np.concatenate(pieces)

    def _images(self, rows: np.ndarray) -> np.ndarray:
        if len(self._parts) == 1:
            return self._split.images(rows)
        images, start = np.empty((*rows.shape, *self._split.pixels.shape[1:]), np.uint8), 0
        for part in self._parts:
            inside = (start <= rows) & (rows < start + len(part))
            images[inside] = part.images(rows[inside] - start)
            start += len(part)
        return images


@functools.lru_cache(maxsize=4)
def _shuffled(seed: tuple[int, ...], count: int) -> np.ndarray:
    return np.random.RandomState(seed).permutation(np.arange(count, dtype=np.int32))
