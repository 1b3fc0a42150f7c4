import csv
import html
import io
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from randms.train_lib.config import files, override
from randms.train_lib.errors import UsageError
from randms.train_lib.reports import formats, plots
from randms.train_lib.reports.report import write_report
from randms.train_lib.reports.table import Table
from randms.train_lib.runs.plan import read_runs

NASTY = '=1+1 <b>|*a* _b_ `c` [d](e) &amp; $\\x$ ~f~ 50% #{g}^,"h"'


def cells(method, per_class, *accuracies, **more):
    changes = {"augment.name": method, "data.per_class": per_class, **more}
    return [({**changes, "seed": seed}, accuracy) for seed, accuracy in enumerate(accuracies)]


def rows(folder):
    return formats.rows(Table(read_runs(folder)))


def test_means_spreads_gains_and_missing_runs(made_up_sweep):
    folder = made_up_sweep(
        cells("basic", 25, 0.5, None)
        + cells("basic", 4, 0.1, 0.2, 0.3)
        + cells("mixup", 4, 0.25)
        + cells("randmsaugment", 4, 0.28, 0.32)
        + cells("randmsaugment", 25, None, None)
    )
    assert rows(folder) == [
        ["Method", "4 a class", "25 a class"],
        ["basic", "20.00 ± 10.00 (3 seeds)", "50.00 (1 of 2 seeds)"],
        ["mixup", "25.00 (1 seed)", ""],
        ["randmsaugment", "30.00 ± 2.83 (2 seeds)", "missing (0 of 2 seeds)"],
        ["Gain over the best baseline", "+5.00 (randmsaugment over mixup)", ""],
    ]
    lines = list(csv.DictReader(io.StringIO(formats.long_csv(Table(read_runs(folder))))))
    picked = [[line[k] for k in ("accuracy", "seeds", "gain_over_best_baseline")] for line in lines]
    assert (picked[2], picked[4]) == (["30.0", "2", "5.0"], ["", "0", ""])
    costs = [(line["flops"], line["seconds"]) for line in lines]
    assert (costs[0], costs[4]) == (("3000000000000.0", "8.0"), ("", ""))


def test_one_column_is_drawn_as_a_dot_for_each_run_and_their_mean(made_up_sweep):
    runs = cells("basic", 4, 0.1, 0.4) + cells("cutmix", 4, None) + cells("mixup", 4, 0.5, None)
    (axes,) = plots.accuracy_by_row(Table(read_runs(made_up_sweep(runs)))).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["basic", "mixup"]
    drawn = [line.get_xydata().tolist() for line in axes.lines]
    assert drawn == [[[10, 0], [40, 0]], [[25, 0]], [[50, 1]], [[50, 1]]]


def test_runs_share_a_cell_only_if_they_differ_by_seed_alone(made_up_sweep):
    folder = made_up_sweep(
        cells("mixup", 4, 0.1, **{"augment.alpha": 0.2})
        + cells("mixup", 4, 0.2)
        + cells("cutmix", 4, 0.3)
        + cells("cutmix", 4, 0.4, **{"objective.name": "mixloss"})
        + cells("cutmix", 4, 0.5, **{"data.score_on": "validation"})
        + cells("cutmix", 500, 0.6, **{"train.steps": 99})
    )
    heading, *body, _ = rows(folder)
    assert heading[1:] == ["4 a class, test", "500 a class, test", "4 a class, validation"]
    assert [(row[0], *(text[:2] for text in row[1:])) for row in body] == [
        ("mixup, alpha=0.2", "10", "", ""),
        ("mixup, alpha=1", "20", "", ""),
        ("cutmix", "30", "60", "50"),
        ("cutmix, mixloss", "40", "", ""),
    ]


def test_a_copy_of_a_run_and_a_run_on_changed_data_are_not_more_seeds(made_up_sweep):
    folder = made_up_sweep(cells("basic", 4, 0.1, 0.2))
    first, second = sorted(folder.glob("basic-*"))
    shutil.copytree(first, folder / "copy")
    manifest = second / "config.json"
    manifest.write_text(manifest.read_text().replace("sha256 ", "sha256 0"))
    assert rows(folder) == [
        ["Method", "4 a class", "4 a class, version 2 of the data"],
        ["basic", "10.00 (1 seed)", "20.00 (1 seed)"],
    ]


def test_the_best_snapshot_and_the_papers_figure_stand_beside_the_final_accuracy(made_up_sweep):
    name = "randmsaugment_table3"
    config = override(files.load_config(name), files.read(name).get_sweep()[0])
    folder = made_up_sweep([(config, 0.11)], snapshots=[0.9, 0.13, *[0.11] * 19])
    assert rows(folder)[1][1] == (
        "11.00 (1 seed); best of the last 20 snapshots 13.00; "
        "the paper's 14.50 ± 0.04 (Table 3); 14.50 ± 0.04 (Table 4)"
    )


def test_a_path_stays_text_in_every_format(made_up_sweep):
    runs = [cells("basic", n, 0.5, **{"data.source": s})[0] for s in (NASTY, "b") for n in (4, 8)]
    folder, wanted = made_up_sweep(runs), f"{NASTY}, 4 a class"
    write_report(folder, images=False)
    read = {s: (folder / f"report.{s}").read_text("utf-8") for s in ("html", "md", "csv", "tex")}

    for page in (read["html"], MarkdownIt("js-default", {"html": True}).render(read["md"])):
        assert wanted in map(html.unescape, re.findall("<th>([^<]*)</th>", page))
    assert next(csv.DictReader(io.StringIO(read["csv"])))["data"] == f"'{wanted}"
    assert (
        r"Method & =1+1 \textless{}b\textgreater{}\textbar{}{*}a{*} \_b\_ "
        r"\textasciigrave{}c\textasciigrave{} {[}d{]}(e) \&amp; "
        r"\$\textbackslash{}x\$ \textasciitilde{}f\textasciitilde{} 50\% \#\{g\}\textasciicircum{},"
    ) in read["tex"]


def test_the_numbers_are_reported_when_the_data_is_gone(made_up_sweep, tmp_path):
    folder = made_up_sweep(cells("basic", 4, 0.1, 0.3, **{"data.source": str(tmp_path / "x.npz")}))
    assert "20.00 ± 14.14" in write_report(folder)
    assert "Some images are left out" in (folder / "report.html").read_text("utf-8")


def test_a_folder_without_runs_is_refused_and_left_alone(tmp_path):
    with pytest.raises(UsageError, match="not a run, a sweep or a folder of runs"):
        write_report(tmp_path)
    assert not list(tmp_path.iterdir())


def test_latex_can_go_into_a_paper_as_it_is(made_up_sweep):
    folder = made_up_sweep([*cells("basic", 4, 0.1, 0.3), *cells("mixup", 4, 0.4, 0.6)])
    write_report(folder, images=False, names={"basic": "a--b !` é猫 (-1.5)", "mixup": "Ours"})
    lines = (text := (folder / "report.tex").read_text("utf-8")).splitlines()
    cat = r"\ifdefined\Umathchar 猫\else[U+732B]\fi{}"  # pdfTeX lacks the character.
    assert rf"a-{{}}-b !\textasciigrave{{}} é{cat} ($-$1.5) & 20.00 $\pm$ 14.14 \\" in lines
    assert r"Ours & \textbf{50.00 $\pm$ 14.14} \\" in lines
    assert text.count("2 seeds") == 1 and "over 2 seeds.}" in text
    with pytest.raises(UsageError, match="two rows one name"):
        write_report(folder, images=False, names={"basic": "mixup"})


@pytest.mark.parametrize(("accuracy", "words"), [(0.5, "3000 steps"), (None, "? steps")])
def test_a_run_of_epochs_has_a_report(made_up_sweep, accuracy, words):
    runs = [({"train.epochs": 2, "seed": seed}, accuracy) for seed in (0, 1)]
    write_report(folder := made_up_sweep(runs), images=False)
    assert words in (folder / "report.html").read_text()
