import shutil
import threading

import httpx
import pytest

from tocsin.console import server, tokens
from tocsin.console.app import console
from tocsin.core.examples import EXAMPLES
from tocsin.netsim import record_episode
from tocsin.report.backtest import backtest_page
from tocsin.respond import backtest, learn
from tocsin.respond.policy.choice import suited_policies
from tocsin.triage.desk import create_project

TOKEN = tokens.new_token()
HOSTILE = "<img src=x onerror=alert(1)>"
LOG = {"kind": "log", "path": "auth.log", "policy": "policy.json"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("outside") / "results"
    (root / "twin").mkdir(parents=True)
    shutil.copy(EXAMPLES / "watch" / "synthetic-auth.log", root / "auth.log")
    learn(root / "auth.log", per="source", ladder=["rate-limit", "block"]).save(root / "policy.json")
    report = backtest_page(backtest(root / "policy.json", root / "auth.log")).write(root / "a report #1.html")
    record_episode("standard", "office").save(root / "episode.json")
    (root / "alerts.csv").write_text(f"time,signature,src_ip\n1772532005,{HOSTILE},198.51.100.7\n")
    shutil.copy(root / "auth.log", root / "twin")
    for name in ("access.log", "gateway.jsonl"):
        (root / "twin" / name).touch()
    (root / "twin" / "incidents.csv").write_text("start,end,source\n2026-03-02,2026-03-09,198.51.100.8\n")
    for secret in (root.parent / "secret.html", root / ".hidden.html"):
        shutil.copy(report, secret)
    (root / "link.html").symlink_to(root.parent / "secret.html")
    (root / "up").symlink_to(root.parent)
    shutil.copy(EXAMPLES / "stopping" / "synthetic-histograms.csv", root.parent / "outside.csv")
    model = (EXAMPLES / "stopping" / "identified.yaml").read_text()
    (root / "model.yaml").write_text(model.replace("synthetic-histograms.csv", "../outside.csv"))
    (root / "plain.html").write_text("<script>alert(1)</script>")
    return root


@pytest.fixture(scope="module")
def url(folder):
    with console(folder, TOKEN) as app, server.listen() as listener:
        running = server.make_server(app)
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        yield server.url_of(listener)
        running.should_exit = True
        thread.join()


@pytest.fixture
def api(url):
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=120
    ) as client:
        yield client


@pytest.fixture
def home(page, url):
    page.set_default_timeout(90_000)
    page.goto(tokens.link(url, TOKEN))
    return page


def examine(api, subject, **move):
    return api.post("api/examine", json={"subject": subject, "move": move}).raise_for_status().json()


def test_nothing_is_served_without_the_token_or_from_outside(api):
    for call in ("api/contents", "api/watcher?path=x"):
        assert api.get(call, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert api.post("api/examine", json={"subject": LOG}, headers={"Authorization": ""}).status_code == 401
    (report,) = [entry for entry in api.get("api/contents").json()["entries"] if entry["kind"] == "report"]
    assert "sandbox" in api.get(report["url"]).headers["content-security-policy"]
    ticket = report["url"].rpartition("/")[0]
    for path in (
        "%2e%2e/secret.html",
        "link.html",
        "up/secret.html",
        ".hidden.html",
        "plain.html",
        "policy.json",
    ):
        assert api.get(f"{ticket}/{path}").status_code == 404
        assert api.post("api/examine", json={"subject": {**LOG, "path": path}}).status_code == 404
    model = api.post("api/examine", json={"subject": {"kind": "model", "path": "model.yaml"}})
    assert model.status_code == 404
    assert "outside.csv" in model.text
    assert api.get("desks/%2e%2e/secret.html/-/").status_code == 404


def test_running_halts_at_each_alarm_of_the_backtest(api, folder):
    alarms, at = backtest(folder / "policy.json", folder / "auth.log", curves=False).alarms, 0
    for alarm in alarms[:8]:
        view = examine(api, LOG, at=at, run=1, breakpoints={"action": True})
        (row,) = [row for row in view["rows"] if row["place"] == view["at"]]
        assert (row["when"], row["source"], row["action"]) == (alarm.time, alarm.source, alarm.action)
        assert row["belief"] >= row["threshold"] or alarm.rung is None
        before, at = at, view["at"]
    assert examine(api, LOG, at=at, run=-1, breakpoints={"action": True})["at"] == before
    assert view["actions"] == len(alarms)


def test_a_moved_threshold_is_that_policys_backtest(api, folder):
    policy = learn(folder / "auth.log", per="source", ladder=["rate-limit", "block"])
    rungs = [rung.model_copy(update={"log_odds": rung.log_odds - 3.5}) for rung in policy.ladder]
    alarms = backtest(policy.model_copy(update={"ladder": rungs}), folder / "auth.log", curves=False).alarms
    view = examine(api, LOG, shift=-3.5)
    assert view["actions"] == len(alarms) > view["actions_before"]
    assert {change["when"] for change in view["changes"] if change["action"]} <= {
        alarm.time for alarm in alarms
    }


def test_traces_and_episodes_know_the_truth(api):
    trace = examine(api, {**LOG, "kind": "trace", "path": "twin/gateway.jsonl"}, source="198.51.100.8")
    assert all(row["intrusion"] for row in trace["rows"])
    model = {"kind": "model", "path": "three-stops", "seed": 1}
    own, eager = examine(api, model, at=10**6), examine(api, model, shift=-8)
    assert own["rows"][-1]["action"] == "stop 3 of 3"
    assert eager["total"] < own["total"]
    assert any(change["was"] and not change["action"] for change in eager["changes"])
    assert examine(api, {"kind": "episode", "path": "episode.json"})["actions"] > 0


def test_a_report_opens_and_draws(home):
    home.get_by_role("link", name="Backtest").click()
    home.wait_for_selector("body[data-drawn]")
    assert home.locator(".js-plotly-plot").count() >= 2


def test_a_user_steps_breaks_and_moves_the_threshold(home):
    home.locator("tr", has_text="auth.log").filter(has_not_text="twin").get_by_role("link").click()
    home.get_by_text("Step 1 of").wait_for()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        home.keyboard.press(key)
    home.get_by_text("Step 3 of").wait_for()
    home.get_by_label("Breakpoint at step 5").click()
    home.locator("#break-action").uncheck()
    home.get_by_role("button", name="Run", exact=True).click()
    home.get_by_text("Step 5 of").wait_for()
    home.locator("#shift").fill("-4")
    home.get_by_text("actions in place of").wait_for()
    home.keyboard.press("PageDown")
    home.get_by_text("no breakpoint on the way").wait_for()
    assert home.input_value("#shift") == "-4"


def test_a_signature_stays_text(home):
    home.get_by_role("link", name="alerts.csv").click()
    home.get_by_text("no policy here suits").wait_for()
    home.problems.clear()
    home.select_option("#policy", "policy.json")
    assert HOSTILE in home.locator("#observation").inner_text()


def test_only_labels_that_belong_to_a_log_give_the_truth(api, folder):
    def truths(**more):
        views = (examine(api, LOG | more, source=f"198.51.100.{k}") for k in (8, 9))
        return [({row["intrusion"] for row in view["rows"]}, view["incidents"]) for view in views]

    shutil.copy(folder / "twin" / "incidents.csv", folder / "other-incidents.csv")
    assert truths() == [({None}, "")] * 2
    assert truths(incidents="other-incidents.csv") == [({x}, "other-incidents.csv") for x in (True, None)]


def test_the_policy_that_suits_a_log_comes_first(api, folder):
    assert api.get("api/policies", params={"log": "auth.log"}).json() == ["policy.json", "builtin"]
    assert api.get("api/policies", params={"log": "alerts.csv"}).json() == []


@pytest.mark.parametrize(
    ("log", "suited"),
    [
        ("logs/sshd/elastic_auth.log.gz", ["policy.json", "builtin"]),
        ("web/blog/test.log.gz", ["policy.json", "builtin"]),
        ("logs/suricata/eve_ait.json", []),
        ("logs/wazuh/alerts.json", []),
    ],
)
def test_a_policy_per_source_suits_real_logins_and_requests_but_no_alerts(shared, folder, log, suited):
    assert [path.name for path in suited_policies(shared / log, [folder / "policy.json"])] == suited


def test_a_changed_log_is_told_and_a_reload_reads_it_at_the_same_place(home, url, folder):
    lines = (folder / "auth.log").read_text().splitlines(keepends=True)
    (log := folder / "growing.log").write_text("".join(lines[:200]))
    home.goto(f"{url}#page=log&path=growing.log&policy=builtin&step=7")
    before = home.get_by_text("Step 7 of").inner_text()
    log.write_text("".join(lines))
    home.keyboard.press("ArrowRight")
    home.get_by_text("A file has changed").wait_for()
    assert home.get_by_text("Step 8 of").inner_text() == before.replace("7", "8", 1)
    home.reload()
    assert int(home.get_by_text("Step 8 of").inner_text().split()[-1]) > int(before.split()[-1])
    assert home.input_value("#policy") == "builtin"


def test_faults_are_told_plainly(home, api, url, folder):
    (folder / "cut.json").write_text((folder / "policy.json").read_text()[:500])
    home.goto(f"{url}#page=log&path=auth.log&policy=cut.json")
    home.get_by_text("Sorry: cut.json").wait_for()
    assert "Reading" not in home.inner_text("main")
    assert len(home.problems) == 1
    home.problems.clear()
    (folder / "cut.json").unlink()
    home.select_option("#policy", "policy.json")
    home.fill("#break-belief", "2")
    home.get_by_role("button", name="Forward").click()
    home.get_by_text("Step 2 of").wait_for()
    stale = api.get("reports/0123/a%20report%20%231.html")
    assert (stale.status_code, "Open it again" in stale.text) == (404, True)


def test_the_page_of_the_api_opens(home):
    home.get_by_role("link", name="HTTP API").click()
    home.get_by_text("GET /api/watcher/incidents").wait_for()


def test_a_desk_opens_with_its_own_tokens(home, api, folder):
    (table := folder / "items.csv").write_text("text\n" + "".join(f"item number {n}\n" for n in range(20)))
    own = tokens.new_token()
    with create_project(folder / "desk.db", table, classes=["good", "bad"]) as project:
        project.add("ana")
        project.set_digest("ana", tokens.digest(own))
    assert api.get("desks/desk.db/-/api/me").status_code == 401
    home.reload()
    home.get_by_role("link", name="desk", exact=True).click()
    home.locator("#token").fill(own)
    home.keyboard.press("Enter")
    home.get_by_text("item number").wait_for()
