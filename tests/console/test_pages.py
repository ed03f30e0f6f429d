from playwright.sync_api import expect

from tocsin.core.examples import EXAMPLES
from tocsin.core.tables import read_table
from tocsin.triage.desk import Design, create_experiment


def press(page, key, round):
    page.wait_for_selector(f"#item[data-round='{round}']")
    page.keyboard.press(key)


def stored(served):
    return [row[0] for row in served.desk.project.rows("SELECT label FROM answers ORDER BY id")]


def test_an_analyst_labels_by_keyboard_and_text_stays_text(served, page):
    page.goto(served.link("ana"))
    expect(page.locator("#item")).to_contain_text("<img src=x onerror=alert(1)> </script> {{7*7}} &amp;")
    expect(page.locator("h1")).to_have_text("<u>Mail</u>")
    assert page.locator("img, b, i, u").count() == 0
    assert "token" not in page.url
    press(page, "1", 1)
    press(page, "u", 2)
    press(page, "2", 1)
    press(page, "s", 2)
    page.wait_for_selector("#item[data-round='3']")
    page.reload()
    press(page, "1", 3)
    press(page, "2", 4)
    page.wait_for_selector("#done")
    assert stored(served) == [0, 1, -1, 0, 1]


def test_a_reply_that_is_lost_can_be_sent_again(served, page):
    page.goto(served.link("ana"))
    page.route("**/api/answers", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "1", 1)
    expect(page.locator("#fault")).to_contain_text("cannot reach the server")
    press(page, "1", 1)
    page.wait_for_selector("#item[data-round='2']")
    assert stored(served) == [0]
    assert len(page.problems) == 1
    page.problems.clear()


def test_a_lead_signs_in_settles_a_disagreement_and_downloads(served, page):
    for who, label in (("ana", "ham"), ("bo", "<b>spam</b>")):
        while task := served.call(who, "api/next", {}).json()["task"]:
            served.call(who, "api/answers", {"lease": task["lease"], "label": label})
    page.goto(served.url.rstrip("/"))
    page.fill("#token", served.tokens["lead"])
    page.keyboard.press("Enter")
    rows = page.locator("#disagreements tbody tr")
    expect(rows).to_have_count(4)
    expect(rows.first).to_contain_text("bo: <b>spam</b>")
    assert page.locator("img, u").count() == 0
    rows.first.get_by_role("button", name="<b>spam</b>").click()
    expect(rows).to_have_count(3)
    with page.expect_download() as download:
        page.click("text=Download labels.csv")
    assert read_table(download.value.path()).filter(labelled_by="gold")["label"].to_list() == ["<b>spam</b>"]
    page.click("text=HTTP API")
    expect(page.locator("main")).to_contain_text("POST /api/answers")


def test_a_participant_plays_the_experiment(serve, tmp_path, page):
    data, design = EXAMPLES / "triage/synthetic-samples.csv", Design(practice=2, rounds=2, sittings=2)
    served = serve(create_experiment(tmp_path / "s", data, "family", design))
    page.goto(served.link("ana"))
    expect(page.locator("#gallery")).to_contain_text("Not seen yet")
    drawings = set()
    for round in range(1, 7):
        if round in (3, 5):
            page.click("text=Start sitting")
        page.wait_for_selector(f"#item[data-round='{round}']")
        drawings.add(page.get_attribute("#item path", "d"))
        assert ("Practice" in page.inner_text(".figures")) == (round <= 2)
        truth = served.desk.creatures.truth[served.call("ana", "api/next", {}).json()["task"]["item"]]
        page.keyboard.press(str((truth + round % 2) % 4 + 1))
        expect(page.locator("#verdict")).to_contain_text("This one is" if round % 2 else "Yes")
        expect(page.locator("#gallery svg")).to_have_count(round)
        assert "miner" not in page.content()
        page.keyboard.press("Enter")
    page.wait_for_selector("#done")
    expect(page.locator(".figures")).to_contain_text("50%")
    assert len(drawings) == 6
    page.goto(served.link("lead"))
    expect(page.locator("main")).to_contain_text("classifier's test accuracy")
