"""The console's pages of a watcher, in a browser."""

import shutil
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tocsin.console import server, tokens
from tocsin.console.app import console
from tocsin.core.examples import EXAMPLES
from tocsin.respond.live import State, WatchConfig, Watcher

TOKEN = tokens.new_token()
HOSTILE = "<img/src=x/onerror=alert(1)>"


@contextmanager
def serving(folder, port=0, token=TOKEN):
    with console(folder, token) as app, server.listen(port=port) as listener:
        running = server.make_server(app)
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            yield server.url_of(listener)
        finally:
            running.should_exit = True
            thread.join()


class Live:
    """A watcher in a dry run, and its log."""

    def __init__(self, folder):
        (log := folder / "auth.log").touch()
        self.log, self.state = log, folder / "sshd.state"
        self.watcher = Watcher("builtin", log, state=self.state, config=WatchConfig(metrics=None))

    def write(self, number, times=6, verb="Failed", user="root"):
        line = f"{verb} password for {user} from 198.51.{number}.9 port 1 ssh2"
        with self.log.open("a") as log:
            log.write(f"{datetime.now(UTC).isoformat()} web1 sshd[1]: {line}\n" * times)
        self.watcher.poll()

    def marks(self):
        with State(self.state) as state:
            return {record.source: mark for record, mark in state.alarms() if mark}


@pytest.fixture
def live(tmp_path, page):
    live = Live(tmp_path)
    page.set_default_timeout(60_000)
    expect.set_options(timeout=30_000)
    with live.watcher, serving(tmp_path) as live.url:
        yield live
        page.goto("about:blank")


def test_an_analyst_works_through_the_queue(live, page):
    live.write(101, user=HOSTILE)
    live.write(102, user="ana")
    live.write(102, 1, "Accepted", "ana")
    live.write(103)
    page.goto(tokens.link(live.url, TOKEN))
    article = page.locator("article")
    expect(article.locator("h2")).to_have_text("sshd: Accepted password")
    assert "login after failures" in page.locator(".item").first.inner_text()
    assert "web1 ana 198.51.102.9: sshd: Failed password" in article.locator("pre").first.inner_text()

    page.get_by_role("button", name="Intrusion", exact=True).dblclick()
    expect(page.locator(".item")).to_have_count(2)
    assert live.marks() == {"198.51.102.9": "true"}
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".item")).to_have_count(3)
    assert live.marks() == {}

    page.fill("#search", "onerror")
    expect(page.locator(".item")).to_have_count(1)
    page.locator("#search").blur()
    page.keyboard.press("j")
    expect(article.locator(".story")).to_contain_text(HOSTILE)
    page.reload()
    expect(article.locator(".story")).to_contain_text(HOSTILE)
    assert page.input_value("#search") == "onerror"


def test_a_mute_is_narrow_unless_widened_and_can_be_withdrawn(live, page):
    live.write(101)
    page.goto(tokens.link(live.url, TOKEN))
    page.get_by_role("button", name="Mute…").click()
    page.locator("dialog").get_by_role("button", name="Mute").click()
    page.get_by_role("link", name="Mutes").click()
    page.get_by_role("button", name="Unmute").wait_for()
    with State(live.state) as state:
        (mute,) = state.tuning().muted
        assert (mute.signature, mute.host) == ("sshd: Failed password", "web1")
        assert mute.until.timestamp() == pytest.approx(time.time() + 7 * 86400, abs=120)
        page.get_by_role("button", name="Unmute").click()
        page.get_by_text("Nothing is muted").wait_for()
        assert state.muted() == []


def test_a_refresh_that_ends_just_after_a_click_does_not_undo_it(live, page):
    live.write(101)
    page.goto(tokens.link(live.url, TOKEN))
    mutes = page.get_by_role("link", name="Mutes").get_attribute("href")

    def click_meanwhile(route):
        # A browser changes the address at once, and tells the page later.
        page.evaluate("hash => history.pushState(null, '', hash)", mutes)
        route.continue_()

    page.get_by_role("button", name="Mute…").wait_for()
    page.route("**/api/watcher/summary*", click_meanwhile, times=1)
    expect(page.get_by_text("Nothing is muted")).to_be_visible()


def test_rows_hold_still_under_the_pointer_and_keep_the_focus(live, page):
    live.write(101)
    page.goto(tokens.link(live.url, TOKEN))
    page.get_by_role("link", name="Decisions").click()
    false = page.locator("tr", has_text="198.51.101.9").get_by_role("button", name="False")
    false.hover()
    false.focus()
    live.write(102)
    page.get_by_text("The list has changed").wait_for()
    expect(false).to_be_focused()
    page.mouse.down(), page.mouse.up()
    expect(false).to_have_attribute("aria-pressed", "true")
    assert live.marks() == {"198.51.101.9": "false"}
    page.get_by_text("The list has changed").click()
    expect(page.locator("tbody tr")).to_have_count(2)


def test_the_condition_is_true_through_maintenance_a_stop_and_a_lost_server(tmp_path, page):
    live, label = Live(tmp_path), page.locator(".chip .condition")
    expect.set_options(timeout=30_000)
    with serving(tmp_path) as url:
        with live.watcher, State(live.state) as state:
            page.goto(tokens.link(url, TOKEN))
            expect(label).to_have_text("Dry run")
            state.declare_maintenance(time.time() - 1, time.time() + 600)
            expect(label).to_have_text("Maintenance")
        expect(label).to_have_text("Stopped")
    expect(label).to_have_text("Unknown")
    assert page.locator(".tile").count() == 0
    with serving(tmp_path, int(url.split(":")[2].strip("/")), tokens.new_token()):
        page.get_by_text("The console has a new token").wait_for()
    assert all("Failed to load resource" in problem for problem in page.problems)
    page.problems.clear()


def test_a_log_is_replayed_into_a_queue_whose_pages_fit_a_phone(tmp_path, page):
    shutil.copy(EXAMPLES / "watch" / "synthetic-auth.log", tmp_path)
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.set_default_timeout(60_000)
    with serving(tmp_path) as url:
        page.goto(tokens.link(url, TOKEN))
        page.get_by_role("button", name="Replay").click()
        page.locator(".item").first.click()
        page.locator(".timeline").wait_for()
        assert not page.locator(".queue").is_visible()
        for name in ("Decisions", "Blocks", "Mutes", "Health", "Files", "Incidents"):
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            page.get_by_role("link", name=name, exact=True).click()
            page.locator("nav [aria-current]", has_text=name).wait_for()
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 22, 28)"
        page.goto("about:blank")
