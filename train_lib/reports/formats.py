"""A table as Markdown, LaTeX and CSV. In each, a name or a path stays plain text."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from randms.train_lib.reports.table import Cell, Table
from randms.train_lib.spreadsheet import csv_line

Rows = Sequence[Sequence[str]]  # The heading, then the body.

LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # After a row's end these would be read as its arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
    }
)


def rows(table: Table) -> Rows:
    body = [
        [row, *(_cell_text(table, table.cells.get((row, column))) for column in table.columns)]
        for row in table.rows
    ]
    gains = [["Gain over the best baseline", *table.gains()]] if table.gains() else []
    return [["Method", *table.columns], *body, *gains]


def markdown(rows: Rows) -> str:
    """Aligned, so that it also reads well in a terminal."""
    # An underscore inside a word starts no emphasis.
    special = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
    heading, *body = ([special.sub(r"\\\g<0>", one_line(text)) for text in row] for row in rows)
    widths = [max(map(len, column)) for column in zip(heading, *body, strict=True)]
    lines = [heading, ["-" * width for width in widths], *body]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def captioned(table: Table) -> str:
    return f"{table.caption}\n\n{markdown(rows(table))}"


def latex(table: Table) -> str:
    """A whole `table`, with each column's best in bold. It needs no package."""
    counts = {len(cell.complete) for cell in table.cells.values() if cell.complete}
    seeds = counts.pop() if len(counts) == 1 else None

    def entry(cell: Cell | None) -> str:
        if not (cell and cell.accuracy):
            return "--"
        text = _latex_text(str(cell.accuracy))
        text = rf"\textbf{{{text}}}" if table.rows[1:] and cell == table.best(cell.column) else text
        remarks = [not seeds and f"({cell.seeds})", (lead := table.lead(cell)) and f"gain {lead}"]
        return " ".join([text, *(_latex_text(remark) for remark in remarks if remark)])

    heading, *body = (
        " & ".join(cells) + r" \\"
        for cells in [
            map(_latex_text, ["Method", *table.columns]),
            *(
                [_latex_text(row), *(entry(table.cells.get((row, x))) for x in table.columns)]
                for row in table.rows
            ),
        ]
    )
    caption = table.caption.replace("over seeds", f"over {seeds or 'the'} seed{'s' * (seeds != 1)}")
    lines = [rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}", r"\hline", heading, r"\hline"]
    lines += [*body, r"\hline", r"\end{tabular}", r"\end{table}", ""]
    top = [f"% {one_line(table.caption)}", r"\begin{table}", r"\centering"]
    return "\n".join([*top, rf"\caption{{{_latex_text(caption)}}}", *lines])


def long_csv(table: Table) -> str:
    """A line a cell, with numbers as numbers. What is missing is empty."""
    records = [_record(table, cell) for column in table.columns for cell in table.column(column)]
    lines = (csv_line(map(_rounded, record.values())) for record in records)
    return csv_line(records[0]) + "".join(lines)


def _latex_text(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        """pdfTeX stops at one that its fonts lack, so there it shows as its number."""
        parts = unicodedata.normalize("NFD", match[0])
        if match[0] < "\u0180" and re.fullmatch("[A-Za-z][\u0300-\u0327]|[ßøØłŁæÆœŒ]", parts):
            return match[0]
        return rf"\ifdefined\Umathchar {match[0]}\else[U+{ord(match[0]):04X}]\fi{{}}"

    text = re.sub(r"[^ -~]", character, one_line(text).translate(LATEX))
    return re.sub(r"-(?=-)", "-{}", re.sub(r"(?<=[ (])-(?=\d)", "$-$", text))


def _cell_text(table: Table, cell: Cell | None) -> str:
    if cell is None:
        return ""
    parts = [
        f"{cell.accuracy or 'missing'} ({cell.seeds})",
        (lead := table.lead(cell)) and f"gain {lead}",
        cell.best_snapshot and f"best of the last 20 snapshots {cell.best_snapshot}",
        cell.paper and f"the paper's {cell.paper}",
    ]
    return "; ".join(filter(None, parts))


def _record(table: Table, cell: Cell) -> dict[str, Any]:
    accuracy, snapshot, lead = cell.accuracy, cell.best_snapshot, table.lead(cell)
    gains = {f"gain{end}": lead and lead[i] for i, end in enumerate(["", "_low", "_high"])}
    return {
        "method": cell.row,
        "data": cell.column,
        "scored_on": cell.complete[0].result["scored_on"] if cell.complete else None,
        "accuracy": accuracy and accuracy.mean,
        "spread": accuracy and accuracy.spread,
        "seeds": len(cell.complete),
        "seeds_planned": len(cell.runs),
        "gain_over_best_baseline": None if table.baseline else table.gain(cell),
        "best_of_last_20_snapshots": snapshot and snapshot.mean,
        "best_of_last_20_snapshots_spread": snapshot and snapshot.spread,
        "paper": cell.paper,
        "flops": cell.mean("flops"),
        "seconds": cell.mean("seconds"),
        "measure": table.chosen or cell.complete[0].headline if cell.complete else None,
        **(gains if table.baseline else {}),
    }


def _rounded(value: Any) -> Any:
    return round(value, 4) if isinstance(value, float) else "" if value is None else value


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
