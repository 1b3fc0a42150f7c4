"""`randms evaluate`."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib.errors import UsageError
from randms.train_lib.inference.evaluation import compare, evaluate
from randms.train_lib.reports.formats import captioned
from randms.train_lib.reports.table import Table
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.plan import read_runs

WIDEST_MATRIX = 20


def run(arguments: argparse.Namespace) -> None:
    promise = {"catch": arguments.catch, "max_error": arguments.max_error}
    is_corrupted, is_sweep = arguments.corrupted is not None, not Run(arguments.workdir).is_started
    has_promise = any(value is not None for value in promise.values())
    if sum([bool(arguments.against), is_corrupted, has_promise]) > 1:
        raise UsageError("Give only one of --against, --corrupted, --catch and --max-error.")

    def score(workdir: Path) -> dict[str, Any]:
        if is_corrupted:
            from randms.train_lib.inference.corruptions import evaluate_corrupted  # It needs JAX.

            return evaluate_corrupted(workdir, arguments.corrupted, arguments.data)
        if arguments.against:
            return compare(workdir, arguments.against, arguments.data)
        return evaluate(workdir, arguments.data, **promise)

    if is_sweep:
        runs = read_runs(arguments.workdir)
        found = {run: score(run.folder) for run in runs if run.is_complete}
        if arguments.json or arguments.against or has_promise:
            print(json.dumps({run.folder.name: scores for run, scores in found.items()}))
        else:
            measure = "corruption_error" if is_corrupted else arguments.measure
            print(captioned(Table(runs, measure=measure, scores=arguments.data and found)))
    elif arguments.json:
        print(json.dumps(score(arguments.workdir)))
    else:
        show = _print_changes if arguments.against else _print_scores
        (_print_corruptions if is_corrupted else show)(score(arguments.workdir))


def _print_corruptions(scores: dict[str, Any]) -> None:
    print(f"{'Accuracy at severity':<22}", *(f"{level:>7}" for level in (1, 2, 3, 4, 5, "Mean")))
    for name, row in scores["accuracies"].items():
        print(f"{name:<22}", *(f"{share:>7.1%}" for share in (*row, np.mean(row))))
    print(f"\nMean corruption error {scores['corruption_error']:.2%}")
    if not scores["published"]:
        print("These corruptions are our own, and not the published set. Compare them only here.")


def _print_changes(scores: dict[str, Any]) -> None:
    gain, low, high = (100 * x for x in (scores["difference"], *scores["difference_interval"]))
    print(f"Images      {scores['num_eval']} ({scores['scored_on']}) that neither run trained on")
    print(f"Accuracy    {scores['accuracy']:.2%}, against {scores['other_accuracy']:.2%}")
    print(f"Difference  {gain:+.2f} points (95% interval {low:+.1f} to {high:+.1f})")
    print(f"\n{len(scores['changed'])} answers changed:")
    for row in scores["changed"]:
        path, label, now, before = map(_printable, row.values())
        outcome = "now right" if now == label else "now wrong" if before == label else "still wrong"
        print(f"  {outcome:<12}{path}: {before} -> {now}")


def _print_scores(scores: dict[str, Any]) -> None:
    groups, left_out = scores["num_groups"], scores["num_left_out"]
    images = f"{scores['num_eval']} ({scores['scored_on']})"
    if groups < scores["num_eval"]:
        images += f", in {groups} groups of near-duplicates or by data.group"
    if left_out:
        images += f"; {left_out} more are left out: training images, copies or the same data.group"
    print(f"Images             {images}")
    titles = {"accuracy": "Top-1 accuracy", "balanced_accuracy": "Balanced accuracy"}
    for name in sorted(titles, key=lambda name: name != scores["headline"]):
        if scores[name] is None:
            continue
        low, high = scores[f"{name}_interval"]
        print(f"{titles[name]:<19}{scores[name]:.2%} (95% interval {low:.1%} to {high:.1%})")
    if scores["top_5_accuracy"] is not None:
        print(f"Top-5 accuracy     {scores['top_5_accuracy']:.2%}")
    if curves := scores["curves"]:
        print(f"ROC area           {curves['roc_area']:.3f}")
        print(f"Average precision  {curves['average_precision']:.3f} for {curves['positive']!r}")
    print(f"Loss               {scores['loss']:.4f}")
    print(f"Calibration error  {scores['calibration_error']:.2%}")
    if "decision" in scores:
        print(f"\n{scores['decision']['text']}\nThe other figures are for the likeliest class.")
    _print_classes(scores)
    _print_confusion(scores)


def _print_classes(scores: dict[str, Any]) -> None:
    def share(row: dict[str, Any], name: str) -> str:
        low, high = row[f"{name}_interval"] or (0, 0)
        return "" if row[name] is None else f"{row[name]:6.1%} ({low:.0%} to {high:.0%})"

    rows = [*zip(map(_printable, scores["class_names"]), scores["classes"], strict=True)]
    if len(rows) > WIDEST_MATRIX:
        print("\nThe classes that it finds least often (--json has them all):", end="")
        rows = sorted((row for row in rows if row[1]["images"]), key=lambda x: x[1]["recall"])[:10]
    left = max(len("Class"), *(len(name) for name, _ in rows))
    print(f"\n{'Class':<{left}}  Images  {'Precision':<24}Recall")
    for name, row in rows:
        shares = f"{share(row, 'precision'):<24}{share(row, 'recall')}"
        print(f"{name:<{left}}  {row['images']:>6}  {shares}")
    print()


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _print_confusion(scores: dict[str, Any]) -> None:
    names = [*map(_printable, scores["class_names"])]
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
