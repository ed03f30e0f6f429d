import subprocess
import sys

import numpy as np
import pytest

from tocsin.report import charts
from tocsin.report.graphs import Edge, Node, graph_chart
from tocsin.report.page import MAX_TABLE_ROWS, Figure, Header, Page, read_header

MARKUP = '</script><img src=x onerror=alert(1)><a href="https://example.com">%{x}&amp;</a>'


def show(page, report, tmp_path):
    page.goto(report.write(tmp_path / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")


def test_users_text_stays_text_everywhere(page, tmp_path):
    report = Page(MARKUP, MARKUP, kind=MARKUP).section(MARKUP, MARKUP).verdict(MARKUP).bullets([MARKUP])
    report.figures([Figure(MARKUP, MARKUP, MARKUP)]).table([MARKUP], [[MARKUP]], caption=MARKUP).code(MARKUP)
    trace = charts.points([1], [1], charts.plain(MARKUP), hover=[MARKUP])
    report.chart(charts.chart([trace], x=MARKUP, shapes=[charts.level(2, MARKUP)]), title=MARKUP)
    report.chart(
        graph_chart([Node("<a href='x'>a</a>"), Node(2)], [Edge("<a href='x'>a</a>", 2, "<b>e</b>")])
    )
    report.chart(charts.bar_chart(["<a href='x'>b</a>"], [1]))
    show(page, report, tmp_path)
    for selector in (
        "h1",
        "h2",
        "li",
        "dt",
        "td",
        "th",
        "pre",
        ".legendtext",
        ".xtitle",
        ".shape-label-text",
    ):
        assert page.locator(selector).first.text_content() == MARKUP
    page.locator(".point").first.hover(force=True)
    assert page.locator(".hovertext").text_content() == MARKUP
    assert page.locator("img, main a").count() == 0
    assert read_header(tmp_path / "report.html") == Header(MARKUP, MARKUP)


def test_a_page_fits_a_phone_and_a_folded_chart_fills_its_card(page, tmp_path):
    x = np.datetime64("2026-03-01", "ns") + np.arange(5) * np.timedelta64(1, "D")
    y = np.array([1, 2, np.nan, 4, 5])
    report = Page("x" * 200).table(["wide"] * 12, [["y" * 300] * 12] * 30)
    with report.fold("More"):
        report.chart(
            charts.chart([charts.band(x, y, y - 1, y + 1, "mean")], shapes=[charts.span(x[0], x[1])])
        )
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, report, tmp_path)
    page.click("summary")
    page.wait_for_function("document.querySelector('.chart svg').clientWidth < 360")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("document.querySelector('.chart').layout.xaxis.type") == "date"
    assert page.locator(".legendtext").all_text_contents() == ["mean"]


def test_tables_say_what_they_leave_out(tmp_path):
    html = (
        Page("t")
        .table(["n"], [[n] for n in range(MAX_TABLE_ROWS + 1)])
        .table(["n"], [], empty="No alarms.")
        .html()
    )
    assert html.count("<td") == MAX_TABLE_ROWS
    assert "The first 5,000 of 5,001 rows" in html
    assert "No alarms." in html
    assert "<script" not in html
    (tmp_path / "other.html").write_text("<title>Not ours</title>")
    assert read_header(tmp_path / "other.html") is None


@pytest.mark.parametrize("directed", [True, False])
def test_a_graph_with_a_cycle_gives_each_node_its_own_place(directed):
    edges = [Edge(*pair) for pair in ("ab", "ac", "bd", "cd", "db", "dd")]
    nodes = graph_chart([Node(name) for name in "abcde"], edges, directed=directed)["data"][-1]
    assert len(set(zip(nodes["x"], nodes["y"], strict=True))) == 5
    if directed:
        assert nodes["y"] == [0, -1, -1, -2, 0]


def test_plotlys_python_is_never_imported():
    code = "import sys, tocsin.report.page as p; p.Page('t').chart({'data': []}).html(); print(*sys.modules)"
    assert "plotly" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_without_plotly_a_page_keeps_its_text_and_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setattr("tocsin.report.page.plotly_script", lambda: "")
    report = Page("Title", "Subtitle", kind="test").verdict("All is well")
    html = (
        report.chart(charts.chart([charts.points([1], [1], "dots")])).write(tmp_path / "a.html").read_text()
    )
    assert "All is well" in html
    assert "[charts]" in html
    assert "dots" not in html
