"""Measures this project beside its peers, in one run and in turns. Linux only.

    python -m benchmarks.speed --photos=FOLDER --data=cifar100 --out=speed.jsonl [SECTION ...]

Every section but `pillow`, `cores`, `scaling` and `start` needs the `peers` extra. Results are
printed, and appended to `--out`, as they come.
"""

import argparse
import importlib.metadata
import json
from pathlib import Path

from benchmarks.speed.sections import ON_A_CPU, SECTIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}")
    parser.add_argument("--photos", default="fashion_mini", help="a data source to augment")
    parser.add_argument("--data", default="cifar100", help="one of 32 px colour images to train on")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument(
        "--small", action="store_true", help="toy sizes, to try the accelerator sections"
    )
    parser.add_argument("--out", type=Path, default=Path("speed.jsonl"))
    arguments = parser.parse_args()

    for section in arguments.sections or ON_A_CPU:
        for row in SECTIONS[section](arguments):
            row = {"section": section, "jax": importlib.metadata.version("jax"), **row}
            with arguments.out.open("a") as out:
                print(json.dumps(row), file=out)
            rounded = json.loads(json.dumps(row), parse_float=lambda x: float(f"{float(x):.3g}"))
            print(*(f"{name}={value}" for name, value in rounded.items()), flush=True)


if __name__ == "__main__":
    main()
