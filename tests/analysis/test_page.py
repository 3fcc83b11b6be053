import re

import numpy as np
import pandas as pd
import pytest

from waterorder.pipeline.document import is_whole, write_report
from waterorder.pipeline.page import Chapter, panels


def curve(values):
    figure, axes = panels()
    axes[0, 0].plot(values)
    axes[0, 0].axhline(1)
    return figure


def written(chapter, folder, name="one"):
    path = folder / f"chapters/{name}.html"
    path.parent.mkdir(exist_ok=True)
    chapter.write(path)
    return path


def test_the_report_opens_with_answers_and_warnings_and_every_link_has_its_target(tmp_path):
    paths = []
    for name in ("one", "two"):
        chapter = Chapter(f"Study {name}", tmp_path)
        chapter.limit("Slow changes.")
        chapter.heading("Method")
        chapter.figure(name, curve([1, 2]), "A curve.", key=name == "one")
        chapter.answer(f"--> <b>{name}</b> it is.")
        chapter.warn("Too short.")
        paths.append(written(chapter, tmp_path, name))

    write_report(paths, tmp_path / "report.html", {f"<i>Job {n}</i> warned.": ["a.nc"] * n for n in range(9)})

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    opening = page.partition("</header>")[0]
    assert not re.search("<b>|<i>", page)
    assert [opening.count(text) for text in ("it is.", "Too short.", "warned.", "<img")] == [2, 1, 9, 1]
    assert "(a.nc and 7 more)" in opening
    targets = re.findall('href="#([^"]+)"', page)
    assert {"two-2", "figure-one"} <= set(targets) <= set(re.findall('id="([^"]+)"', page))
    assert [(tmp_path / file).exists() for file in re.findall('href="([^#"]+)"', page)] == [True] * 4


def test_what_has_nothing_to_show_is_left_out(tmp_path):
    Chapter("", tmp_path).figure("stale", curve([1, 2]), "")
    chapter = Chapter("", tmp_path)
    chapter.heading("Hollow")
    chapter.figure("stale", curve([np.nan]), "Hollow")
    chapter.table(pd.DataFrame(columns=["Hollow"]), "Hollow")
    chapter.heading("Solid")
    chapter.table(pd.DataFrame({"Solid": [1], "Hollow": [None]}), "")

    page = written(chapter, tmp_path).read_text(encoding="utf-8")

    assert "<th>Solid" in page
    assert not re.search("Hollow|cannot show", page)
    assert not list((tmp_path / "figures").iterdir())


def test_a_figures_data_are_what_was_drawn(tmp_path):
    figure, ((left, empty, right),) = panels(1, 3)
    left.errorbar([1, 2, 3], [4, 5, np.nan], [0.5, np.nan, 1], capsize=2, label="points")
    left.fill_between([1, 2], [0, 1], [2, 3], label="_band")
    left.scatter([7], [8.5], label="dot")
    left.axline((0, 0), slope=1)
    right.barh(["=a", "b"], [0.1, 0.2], label="bars")

    Chapter("", tmp_path).figure("all", figure, "")

    data = pd.read_csv(tmp_path / "figures/all.csv", dtype=str).fillna("")
    assert data[["panel", "series", "x", "y", "y_low", "y_high"]].agg(",".join, axis=1).tolist() == [
        *("1,points,1,4,3.5,4.5", "1,points,2,5,,", "1,band,1,,0,2", "1,band,2,,1,3", "1,dot,7,8.5,,"),
        *("2,bars,0.1,'=a,,", "2,bars,0.2,b,,"),
    ]
    assert empty not in figure.axes
    assert (tmp_path / "figures/all.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("harm", ["cut", "emptied", "table deleted"])
def test_a_harmed_chapter_is_noticed(tmp_path, harm):
    chapter = Chapter("", tmp_path)
    chapter.csv("names", pd.DataFrame({"name": ["=1+1", 'a,"b"'], "value": [-1.5, 2]}))
    path = written(chapter, tmp_path)
    assert pd.read_csv(tmp_path / "tables/names.csv").to_numpy().tolist() == [["'=1+1", -1.5], ['a,"b"', 2]]
    assert is_whole(path)

    if harm == "table deleted":
        (tmp_path / "tables/names.csv").unlink()
    else:
        path.write_bytes(path.read_bytes()[: -5 if harm == "cut" else 0])

    assert not is_whole(path)
