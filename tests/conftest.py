"""Fixtures that every part's tests share."""

import json
import logging
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, settings

from tocsin.cli.main import main

# Under xdist each core already has a worker, so thread pools inside them would only fight.
if "PYTEST_XDIST_WORKER" in os.environ:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")

# A shell starts a background job with SIGINT ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
]


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets beside the checkout, which are too large to keep in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return folder


@dataclass(frozen=True)
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run `tocsin` in this process: `cli("solve", path, "--json").json["value"]`."""

    def run(*arguments):
        capfd.readouterr()
        handlers = logging.root.handlers[:]
        try:
            with pytest.raises(SystemExit) as stop:
                main([str(argument) for argument in arguments])
        finally:
            logging.root.handlers[:] = handlers  # the command's handler writes to this test's capture
        return Run(stop.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def need():
    """`need("nft", "nftables")` returns the program's path. Without it a test skips, or in CI fails."""

    def find(program, package):
        path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                f"needs {program}, from the package {package}"
            )
        return path

    return find


@pytest.fixture(scope="module")
def browser(need):
    # One a module: while Playwright runs, its event loop keeps other tests from using asyncio.
    from playwright.sync_api import sync_playwright

    chromium = need("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """A browser tab. Any console error, dialog or request that would leave this machine fails the test.

    A test that provokes one on purpose checks `page.problems`, and clears it.
    """
    problems = []

    def is_remote(url):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and parts.hostname not in ("localhost", "127.0.0.1", "::1")

    def refuse(route):
        problems.append(f"request to {route.request.url}")
        route.abort()

    def dismiss(dialog):
        if dialog.type == "alert":
            problems.append(f"alert: {dialog.message}")
            dialog.dismiss()
        else:
            dialog.accept()

    context = browser.new_context(viewport={"width": 1200, "height": 900})
    context.route(is_remote, refuse)
    tab = context.new_page()
    tab.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    tab.on("pageerror", lambda error: problems.append(str(error)))
    tab.on("dialog", dismiss)
    tab.problems = problems
    yield tab
    context.close()
    assert problems == []
