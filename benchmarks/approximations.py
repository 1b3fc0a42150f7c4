"""How near the on-device solver and detector come to those that the originals run on a CPU.

    python -m benchmarks.approximations --data=SOURCE

SaliencyMix's detector is compared with OpenCV's, so opencv-contrib-python-headless must be
installed. PuzzleMix's masks are compared with the exact minimum of its objective, for the saliency
of a briefly trained network; SOURCE's images are brought to 32 px for that.
"""

import argparse
import functools
import tempfile

import cv2
import jax
import numpy as np
from scipy import optimize, sparse

from randms.methods import puzzlemix
from randms.methods.graph_cut import cheapest_labels
from randms.ops.saliency import saliency
from randms.train_lib import data
from randms.train_lib.inference.model import load_model
from randms.train_lib.training.network import StepNetwork
from randms.train_lib.training.run import train_and_evaluate

IMAGES, PAIRS, STEPS = 1000, 100, 100


def compare_detectors(images: np.ndarray) -> None:
    detector = cv2.saliency.StaticSaliencyFineGrained_create()
    theirs = np.stack([detector.computeSaliency(x[..., ::-1].copy())[1] for x in images])
    theirs = np.round(255 * theirs).reshape(len(images), -1)
    ours = np.asarray(jax.jit(jax.vmap(saliency))(images)).reshape(len(images), -1)
    print(
        f"OpenCV {cv2.__version__}, {len(images)} images: the same peak in "
        f"{np.mean(ours.argmax(1) == theirs.argmax(1)):.1%}; {np.mean(ours == theirs):.2%} of "
        f"pixels equal, and {np.mean(abs(ours - theirs) <= 1):.2%} within one level of 255."
    )


def exact_labels(cell: np.ndarray, down: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The minimum by linear programming. These costs are submodular, so it has whole solutions."""
    ids = np.arange(cell[0].size).reshape(cell.shape[1:])
    first = np.concatenate([ids[:-1], ids[:, :-1]], axis=None)
    second = np.concatenate([ids[1:], ids[:, 1:]], axis=None)
    cells, edges = sparse.eye_array(ids.size).tocsr(), sparse.eye_array(len(first))
    same, summed = np.eye(3), np.ones((1, 3))
    constraints = sparse.block_array(
        [
            [sparse.kron(cells, summed), None],  # A cell has one label,
            [-sparse.kron(cells[first], same), sparse.kron(edges, np.kron(same, summed))],
            [-sparse.kron(cells[second], same), sparse.kron(edges, np.kron(summed, same))],
        ]  # and an edge's pair of labels agrees with the cells at its two ends.
    )
    parts = (cell.reshape(3, -1), down.reshape(9, -1), right.reshape(9, -1))
    costs = np.concatenate([part.T for part in parts], axis=None)
    wanted = np.concatenate([np.ones(ids.size), np.zeros(6 * len(first))])
    solution = optimize.linprog(1e4 * costs, A_eq=constraints, b_eq=wanted).x
    chances = solution[: cell.size].reshape(*ids.shape, 3)
    assert np.allclose(chances, chances.round(), atol=1e-6)
    return chances.argmax(-1)


def total_cost(labels: np.ndarray, cell: np.ndarray, down: np.ndarray, right: np.ndarray) -> float:
    i, j = np.indices(labels.shape)
    return (
        cell[labels, i, j].sum()
        + down[labels[:-1], labels[1:], i[:-1], j[:-1]].sum()
        + right[labels[:, :-1], labels[:, 1:], i[:, :-1], j[:, :-1]].sum()
    )


def compare_solvers(images: np.ndarray, maps: np.ndarray, cells: int) -> None:
    patches, lams = max(cells, 8), np.random.default_rng(cells).random(PAIRS)

    def pooled(x: np.ndarray) -> np.ndarray:
        return x.reshape(PAIRS, 2, patches, 32 // patches, patches, 32 // patches, -1).mean((3, 5))

    pose = functools.partial(puzzlemix.mask_costs, cells=cells, beta=1.2, gamma=0.5, eta=0.2)
    solve = functools.partial(cheapest_labels, rounds=puzzlemix.rounds(cells))
    costs = jax.jit(jax.vmap(pose))(lams, pooled(maps)[..., 0], pooled(images))
    ours = np.asarray(jax.jit(jax.vmap(solve))(*costs))
    problems = list(zip(*map(np.float64, costs), strict=True))
    exact = np.stack([exact_labels(*problem) for problem in problems])
    excess = [
        total_cost(a, *problem) / total_cost(b, *problem) - 1
        for a, b, problem in zip(ours, exact, problems, strict=True)
    ]
    print(
        f"{cells}×{cells}, {PAIRS} pairs: {np.mean((ours == exact).all((1, 2))):.0%} of masks and "
        f"{np.mean(ours == exact):.2%} of cells exact; the objective is above its minimum by "
        f"{np.mean(excess):.3%} on average and {np.max(excess):.3%} at worst."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="fashion_mini")
    source = {"source": parser.parse_args().data, "per_class": 0}
    split = data.load(**source).train
    random = np.random.default_rng(0)
    compare_detectors(split.images(random.permutation(len(split))[:IMAGES]))

    source["image_size"] = 32
    train = dict.fromkeys(("steps", "eval_every", "checkpoint_every"), STEPS)
    with tempfile.TemporaryDirectory() as workdir:
        train_and_evaluate({"data": source, "augment": {"name": "basic"}, "train": train}, workdir)
        model = load_model(workdir)
    split = data.load(**source).train
    rows = random.permutation(len(split))[: 2 * PAIRS]
    images, labels = split.images(rows) / 255, np.eye(len(model.class_names))[split.labels[rows]]
    network = StepNetwork(
        model.classifier, model.backbone.weights, jax.random.key(0), axis_name=None
    )
    maps = jax.jit(functools.partial(puzzlemix.gradient_saliency, network))(images, labels)
    for cells in (2, 4, 8, 16):
        compare_solvers(images, np.asarray(maps), cells)


if __name__ == "__main__":
    main()
