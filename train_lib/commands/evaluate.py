"""`randms evaluate`."""

import argparse
import json
from typing import Any

import numpy as np

from randms.train_lib.inference.evaluation import evaluate

WIDEST_MATRIX = 20


def run(arguments: argparse.Namespace) -> None:
    scores = evaluate(arguments.workdir, arguments.data)
    if arguments.json:
        print(json.dumps(scores))
        return
    groups, left_out = scores["num_groups"], scores["num_left_out"]
    images = f"{scores['num_eval']} ({scores['scored_on']})"
    if groups < scores["num_eval"]:
        images += f", in {groups} groups, which widen the intervals"
    if left_out:
        images += f"; {left_out} more are left out: training images, copies or the same data.group"
    print(f"Images             {images}")
    titles = {"accuracy": "Top-1 accuracy", "balanced_accuracy": "Balanced accuracy"}
    for name in sorted(titles, key=lambda name: name != scores["headline"]):
        low, high = scores[f"{name}_interval"]
        print(f"{titles[name]:<19}{scores[name]:.2%} (95% interval {low:.1%} to {high:.1%})")
    print(f"Top-5 accuracy     {scores['top_5_accuracy']:.2%}")
    print(f"Loss               {scores['loss']:.4f}")
    print(f"Calibration error  {scores['calibration_error']:.2%}")
    print()
    _print_confusion(scores)


def _print_confusion(scores: dict[str, Any]) -> None:
    names = [name if name.isprintable() else repr(name) for name in scores["class_names"]]
    matrix = np.array(scores["confusion_matrix"])
    if len(names) > WIDEST_MATRIX:
        print("The commonest mistakes (--json has the whole confusion matrix):")
        np.fill_diagonal(matrix, 0)
        for true, said in sorted(np.argwhere(matrix), key=lambda at: -matrix[*at])[:10]:
            print(f"{matrix[true, said]:>6}  {names[true]} taken for {names[said]}")
        return
    print("Confusion matrix (a row a true class, a column a predicted one):")
    left, cell = max(map(len, names)), len(str(max(matrix.max(), len(names)))) + 2
    print(" " * (left + 3), *(f"{f'#{i}':>{cell}}" for i in range(len(names))), sep="")
    for i, (name, row) in enumerate(zip(names, matrix, strict=True)):
        print(f"{i:>2} {name:<{left}}", *(f"{count:>{cell}}" for count in row), sep="")
