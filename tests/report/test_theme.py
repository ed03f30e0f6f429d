"""A dark theme, and lines that coincide."""

from tocsin.report import charts
from tocsin.report.page import Page


def test_a_report_follows_the_theme_and_hides_no_line(page, tmp_path):
    report = Page("Lines", kind="test")
    heights = {"first": [1, 2], "twin": [1, 2], "other": [2, 1]}
    report.chart(charts.chart([charts.line([0, 1], y, name) for name, y in heights.items()]))
    page.goto(report.write(tmp_path / "lines.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    dashes = page.eval_on_selector_all(
        ".scatterlayer .js-line", "all => all.map(e => e.style.strokeDasharray)"
    )
    assert [bool(dash) for dash in dashes] == [False, True, False]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        style = page.evaluate("getComputedStyle(document.documentElement).filter")
        assert ("invert" in style) == (scheme == "dark")
