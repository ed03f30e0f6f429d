"""Examining a POMDP's policy."""

import threading

from tocsin.console import server, tokens
from tocsin.console.app import console
from tocsin.console.examine import subjects
from tocsin.planning import load_pomdp, save_policy, solve


def test_a_saved_policy_is_examined(tmp_path, page):
    save_policy(solve(load_pomdp("host")).policy, tmp_path / "host.json")
    steps = subjects.pomdp_episode(tmp_path / "host.json", 0)(0)
    assert steps["observation"][0] == "the start; it believes clean 1; the state is clean; it chooses wait"
    assert set(steps.filter(steps["observation"].str.starts_with("malware"))["action"]) == {"restore"}
    token = tokens.new_token()
    with console(tmp_path, token) as app, server.listen() as listener:
        running = server.make_server(app)
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            page.goto(tokens.link(server.url_of(listener), token))
            page.get_by_role("link", name="host.json").click()
            page.get_by_text("Step 1 of").wait_for()
            page.get_by_role("button", name="Run", exact=True).click()
            page.get_by_text(f"Step {steps['action'].is_not_null().arg_max() + 1} of").wait_for()
            assert "it chooses check" in page.inner_text("#observation")
            assert page.locator("#shift").count() == 0
        finally:
            running.should_exit = True
            thread.join()
