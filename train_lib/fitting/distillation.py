"""A student's training set: plain and mixed images, with a teacher's probabilities as their labels.

As in Beyer et al. (arXiv 2106.05237), both networks see the same mixed image, each at its own size.
There the teacher runs in every step. It is fifty times as slow as the student, so here it labels a
fixed number of images once.
"""

import dataclasses
import logging
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import tqdm

import randms
from randms.configs.choices import MOST_TAUGHT
from randms.core.pixels import to_uint8
from randms.train_lib import data, scores
from randms.train_lib.fitting.job import Job
from randms.train_lib.fitting.teacher import teacher_run
from randms.train_lib.inference.model import Model, load_model
from randms.train_lib.training.build import build_crop

logger = logging.getLogger(__name__)

AT_ONCE = 64
HELD_OUT, MOST_HELD_OUT = 0.1, 500  # Of the pool, if no labelled image can score the student.


class StudentData(NamedTuple):
    dataset: data.Dataset  # Whose training split has `targets`.
    held_out: data.Split  # With the teacher's answers as its labels.
    seconds: float

    def agreement(self, student: Model) -> dict[str, float]:
        if not (count := len(self.held_out)):
            return {}
        is_same = student.logits(self.held_out).argmax(1) == self.held_out.labels
        return {"teacher_agreement": float(is_same.mean()), "num_agreement": count}


def student_data(job: Job) -> StudentData:
    train, (pool, held_out) = job.dataset.train, _divided(job.dataset)
    teacher = load_model(teacher_run(job.settings.train.teacher).folder)
    own = [split.original(i) for split in (train, pool) for i in range(len(split))]
    kept_back = [held_out.original(i) for i in range(len(held_out))]

    crop = build_crop(augment := job.settings.augment, teacher.preprocessing)
    mix = jax.jit(randms.chain(crop, randms.randmsaugment(exclude=augment.exclude)))

    def read(pictures: list[Any], preprocessing: data.Preprocessing) -> Iterator[np.ndarray]:
        return (images for _, images in data.prepare_batches(pictures, preprocessing, AT_ONCE))

    count, mixed = job.settings.train.teacher_views, list[np.ndarray]()
    random, key = np.random.RandomState(job.settings.seed), jax.random.key(job.settings.seed)
    for start in range(0, count, AT_ONCE):
        drawn = [own[i] for i in random.randint(len(own), size=AT_ONCE)]
        (images,) = read(drawn, teacher.preprocessing)
        images, _ = mix(jax.random.fold_in(key, start), images, targets=np.zeros(AT_ONCE))
        mixed.extend(np.asarray(to_uint8(images))[: count - start])

    def labelled() -> dict[str, Any]:
        started, pictures = time.monotonic(), [*own[len(train) :], *kept_back, *mixed]
        logger.info("The teacher is labelling %d images.", len(pictures))
        logits = []
        with tqdm.tqdm(total=len(pictures), unit="image", disable=None, leave=False) as bar:
            for images in read(pictures, teacher.preprocessing):
                logits.append(teacher.logits(data.Split.whole(images)))
                bar.update(len(images))
        return {"logits": np.vstack(logits), "seconds": time.monotonic() - started}

    # Only the answers are stored, so that a run's folder holds no picture.
    kept = job.store.kept("teacher", labelled)
    logits = kept["logits"] * np.float32(job.settings.train.temperature)
    of_pool, of_held_out, of_mixed = np.split(logits, np.cumsum([len(pool), len(held_out)]))
    one_hot = np.eye(len(job.dataset.class_names), dtype=np.float32)[train.labels]
    targets = np.vstack([one_hot, scores.softmax(np.vstack([of_pool, of_mixed]))])
    small = [image for images in read(mixed, job.dataset.preprocessing) for image in images]
    split = data.Split.whole(np.stack([*train.images(), *pool.images(), *small]), targets.argmax(1))
    return StudentData(
        dataclasses.replace(job.dataset, train=split, targets=targets),
        dataclasses.replace(held_out, labels=of_held_out.argmax(1)),
        float(kept["seconds"]),
    )


def _divided(dataset: data.Dataset) -> tuple[data.Split, data.Split]:
    """The pool's images to learn from, and those to compare the student with its teacher on."""
    assert dataset.unlabelled
    pool, random = dataset.unlabelled, np.random.RandomState(0)
    groups = random.permutation(np.unique(pool.groups))
    count = 0 if dataset.watched_on else min(int(HELD_OUT * len(groups)), MOST_HELD_OUT)
    is_held_out = np.isin(pool.groups, groups[:count])
    rest = np.sort(random.permutation(np.flatnonzero(~is_held_out))[:MOST_TAUGHT])
    return pool.take(rest), pool.take(is_held_out)
