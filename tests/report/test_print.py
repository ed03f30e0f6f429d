"""A report on paper, in portrait."""

from tocsin.report import charts
from tocsin.report.page import Page

A4 = 718  # pixels between the default margins
# A browser lays out the paper as soon as the event returns, so this measures at once too.
PRINT = """() => {
    dispatchEvent(new Event("beforeprint"));
    return [...document.querySelectorAll(".main-svg")].map((chart) => chart.getAttribute("width"));
}"""
EDGES = "all => all.map((e) => [e.checkVisibility(), e.getBoundingClientRect().right, e.scrollWidth - e.clientWidth])"


def test_charts_tables_and_folds_print_whole(page, tmp_path):
    chart = charts.chart([charts.line([0, 1], [n, n + 1], f"a line of number {n}") for n in range(12)])
    report = Page("Wide").chart(chart).code("z" * 400)
    report.table(["a header"] * 12, [["2026-03-01T00:00:00Z", 123456.5, "y" * 90] * 4] * 30)
    with report.fold("More"):
        report.chart(chart).table(["time", "host", "alert"], [["x" * 28, "h" * 28, "y " * 200]])
    page.goto(report.write(tmp_path / "wide.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert max(map(float, page.evaluate(PRINT))) < A4
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4, "height": 1000})
    for visible, right, cut in page.eval_on_selector_all(".svg-container, .card, .table, table, pre", EDGES):
        assert (visible, right <= A4, cut) == (True, True, 0)
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 1200, "height": 900})
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.evaluate("document.querySelector('.main-svg').clientWidth") > 900
