"""Label Studio's exports: its two kinds of JSON, and the addresses that stand for files."""

import csv
import io
import json
import re
from typing import Any
from urllib.parse import unquote


def as_csv(text: str) -> str:
    """A row for each task. Its `label` lists every class that an annotation of it chose."""
    tasks = json.loads(text)
    try:
        rows = [_row(task) if "annotations" in task else dict(task) for task in tasks]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ValueError("it is not a list of Label Studio's tasks") from None
    writer = csv.DictWriter(table := io.StringIO(), [*{key: 0 for row in rows for key in row}])
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue()


def local_path(cell: str) -> str | None:
    """The path or the name of the file that an address means, if the cell is one."""
    if served := re.search(r"/data/local-files/\?d=(.*)", cell):
        return unquote(served[1])
    uploaded = re.search(r"/data/upload/\d+/(.*)", cell)
    return unquote(uploaded[1]) if uploaded else None


def uploaded_as(name: str) -> str:
    """An upload's name gets eight hex digits in front, and underscores for its spaces."""
    return re.sub(r"^[0-9a-f]{8}-", "", name).replace(" ", "_")


def _row(task: dict[str, Any]) -> dict[str, Any]:
    made = (annotation for annotation in task["annotations"] if not annotation.get("was_cancelled"))
    values = (result["value"] for annotation in made for result in annotation["result"])
    return task["data"] | {
        "label": sorted({x for value in values for x in value.get("choices", ())})
    }
