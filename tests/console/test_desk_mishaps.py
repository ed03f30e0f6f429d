"""The desk's pages when hands slip, replies are lost, and people come and go."""

import time

import polars as pl
import pytest
from playwright.sync_api import expect

from tocsin.core.examples import EXAMPLES
from tocsin.triage.desk import Design, create_experiment, create_project


def at_round(page, number):
    page.wait_for_selector(f"#item[data-round='{number}']")


def answers(served, columns="label"):
    return served.desk.project.rows(f"SELECT {columns} FROM answers ORDER BY id")


def slow_double_click(page, button, between):
    """The page redraws between the two clicks, as it does under a real hand."""
    button.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()
    page.wait_for_timeout(200)


@pytest.fixture
def desk_of(serve, tmp_path):
    def make(texts, **options):
        return serve(
            create_project(tmp_path / "p", pl.DataFrame({"text": texts}), ["ham", "spam"], **options)
        )

    return make


def test_a_double_click_labels_one_item(served, page):
    page.goto(served.link("ana"))
    slow_double_click(page, page.get_by_role("button", name="ham"), lambda: at_round(page, 2))
    assert answers(served) == [(0,)]


def test_a_double_click_settles_one_item_and_the_ruling_can_be_undone(served, page):
    for who, label in (("ana", "ham"), ("bo", "<b>spam</b>")):
        while task := served.call(who, "api/next", {}).json()["task"]:
            served.call(who, "api/answers", {"lease": task["lease"], "label": label})
    page.goto(served.link("lead"))
    disputed = page.locator("#disagreements tbody tr")
    button = disputed.first.get_by_role("button", name="ham")
    slow_double_click(page, button, lambda: page.wait_for_selector("#rulings"))
    assert len(served.desk.project.rulings()) == 1
    page.get_by_role("button", name="Undo").click()
    expect(disputed).to_have_count(4)
    assert served.desk.project.rulings() == []


def test_after_a_lost_reply_the_second_choice_stands_and_undo_opens_that_item(served, page):
    page.goto(served.link("ana"))
    at_round(page, 1)
    page.keyboard.press("1")
    at_round(page, 2)
    text = page.inner_text("#item")
    page.route("**/api/answers", lambda route: (route.fetch(), route.abort()), times=1)
    page.keyboard.press("1")
    expect(page.locator("#fault")).to_contain_text("cannot reach the server")
    expect(page.get_by_text("Change your last answer")).to_have_count(0)
    page.keyboard.press("2")
    at_round(page, 3)
    assert answers(served, "round, label") == [(1, 0), (2, 0), (2, 1)]
    page.keyboard.press("u")
    at_round(page, 2)
    assert page.inner_text("#item") == text
    assert len(page.problems) == 1
    page.problems.clear()


def test_a_save_that_hangs_shows_a_sign(served, page):
    held = []
    page.route("**/api/answers", lambda route: held.append(route), times=1)
    page.goto(served.link("ana"))
    at_round(page, 1)
    page.keyboard.press("1")
    expect(page.locator("#waiting")).to_be_visible()
    held[0].continue_()
    at_round(page, 2)
    expect(page.locator("#waiting")).to_be_hidden()


def test_text_reads_in_order_from_its_top_with_nothing_hidden(desk_of, page):
    first, last = "\u0631\u0627", "\u06a9\u0646\u06cc\u062f"
    text = f"bank.example {first} pay\u200bpal.example {last}" + "\nmore" * 99
    page.goto(desk_of([f"{text} {n}" for n in range(2)]).link("ana"))
    expect(page.locator("#item")).to_contain_text("u200bpal.example")
    left_of = """word => {
        const text = document.querySelector('.line').firstChild, range = new Range();
        range.setStart(text, text.data.indexOf(word)), range.setEnd(text, text.data.indexOf(word) + 1);
        return range.getBoundingClientRect().left;
    }"""
    places = [page.evaluate(left_of, word) for word in ("bank", first, "pay", last)]
    assert places == sorted(places, reverse=True)
    page.evaluate("scrollTo(0, 1500)")
    page.keyboard.press("1")
    at_round(page, 2)
    assert page.evaluate("scrollY") == 0


def test_signing_out_frees_the_budget_and_a_raised_budget_resumes_work(desk_of, page):
    served = desk_of(["a b", "c d", "e f"], budget=1)
    page.clock.install()
    page.goto(served.link("bo"))
    at_round(page, 1)
    assert served.call("ana", "api/next", {}).json()["state"] == "wait"
    page.click("text=Sign out")
    page.fill("#token", served.tokens["ana"])
    page.keyboard.press("Enter")
    at_round(page, 1)
    page.keyboard.press("1")
    expect(page.locator("#spent")).to_contain_text("budget")
    served.desk.project.set_budget(3)
    page.clock.fast_forward(3000)
    at_round(page, 2)
    served.desk.project.rows("UPDATE people SET allowance = 2")
    page.keyboard.press("1")
    expect(page.locator("#spent")).to_contain_text("your allowance")


def test_times_outlive_a_reload_and_leave_out_the_rest(serve, tmp_path, page, monkeypatch):
    design = Design(practice=0, rounds=1, sittings=2, rest=600, feedback=False)
    served = serve(
        create_experiment(tmp_path / "s", EXAMPLES / "triage/synthetic-samples.csv", "family", design)
    )
    page.clock.install()
    page.goto(served.link("ana"))
    page.click("text=Start sitting 1")
    at_round(page, 1)
    page.clock.fast_forward(100_000)
    page.reload()
    page.click("text=Start sitting 1")
    at_round(page, 1)
    page.keyboard.press("1")
    page.wait_for_selector("#rest")
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 601)
    page.clock.fast_forward(601_000)
    page.wait_for_selector("#ready")
    assert served.desk.project.rows("SELECT * FROM leases") == []
    page.clock.fast_forward(900_000)
    page.keyboard.press("Enter")
    at_round(page, 2)
    page.keyboard.press("1")
    page.wait_for_selector("#done")
    assert [seconds // 100 for (seconds,) in answers(served, "seconds")] == [1, 0]
