import csv

import pytest

from tocsin.respond import Window, backtest

DAY = 86400


@pytest.fixture
def files(tmp_path, make, policy):
    policy.save(tmp_path / "policy.json")
    make.quiet(2).drop("tactics").write_csv(tmp_path / "quiet.csv")
    return tmp_path


def test_demo_writes_a_report_that_draws(cli, tmp_path, page):
    result = cli("demo", "--out", tmp_path)
    assert result.code == 0
    assert "synthetic" in result.out
    assert (tmp_path / "policy.json").exists()
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator(".js-plotly-plot").count() == 2
    assert "of 5 intrusions" in page.inner_text("body")


def test_learn_then_backtest_as_json(cli, fortnight, tmp_path):
    learned = cli("learn", fortnight.train, "--false-alarms", "2/week", "-o", tmp_path / "p.json", "--json")
    assert learned.json["calibration"]["budget_per_week"] == 2
    found = cli(
        "backtest", tmp_path / "p.json", fortnight.test, "--incidents", fortnight.incidents, "--json"
    ).json
    assert sum(alarm["verdict"] == "true" for alarm in found["alarms"]) >= 3
    assert all(alarm["time"].endswith("Z") and alarm["source"] is None for alarm in found["alarms"])
    assert set(found["baselines"]) == {"count", "distinct-signatures", "rarity", "cusum", "count-model"} | {
        "risk-score",
        "tactics",
        "host-signatures",
    }
    assert found["baselines"]["count"]["alarms"]


def test_signatures_stay_text(cli, files, make, page):
    names = ["=1+1", *(f"<script>alert({k})</script><img src=x onerror=alert({k})>" for k in range(5))]
    make.merge(make.quiet(2), make.events([DAY + k for k in range(6)], names)).write_parquet(
        files / "a.parquet"
    )
    outputs = ("--report", files / "r.html", "--alarms", files / "a.csv")
    assert cli("backtest", files / "policy.json", files / "a.parquet", *outputs).code == 0
    with (files / "a.csv").open() as file:
        assert "'=1+1" in [row["signature"] for row in csv.DictReader(file)]
    page.goto((files / "r.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert names[1] in page.text_content("body")
    assert "overlap those that the policy learned from" in page.inner_text("body")
    assert "on injected intrusions" in page.inner_text("body")


def test_it_says_when_a_simple_rule_won(policy, make):
    from tocsin.report.respond.summary import verdict

    # Too small for a flood, and of a common signature: only the rules that count see it.
    events = make.merge(
        make.quiet(2, seed=7, first_day=20), make.events([21 * DAY + k for k in range(30)], "rule 0")
    )
    result = backtest(policy, events, [Window(make.start + 21 * DAY, make.start + 21 * DAY + 30)])
    assert "cusum" in result.winners
    assert "A simple rule won" in verdict(result)[0]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "empty"),
        ("Dear diary\nnothing happened\n", [], "bad.txt"),
        ('{"event_type":"flow","timestamp":"2026-03-03T10:00:00.000000+0000"}\n', [], "no alerts"),
        (None, ["--false-alarms", "0/week"], "0/week"),
        (None, ["--false-alarms", "100/day"], "48/day"),
        (None, ["--false-alarms", "often"], "often"),
        (None, ["--ladder", "block"], "--per source"),
        (None, ["--per", "source"], "source address"),
        (None, ["--model", "mixtur"], "did you mean 'mixture'"),
    ],
)
def test_bad_input_gets_a_message(cli, files, content, flags, message):
    (files / "bad.txt").write_text(content or "")
    result = cli(
        "learn", files / ("quiet.csv" if content is None else "bad.txt"), *flags, "-o", files / "out.json"
    )
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert not (files / "out.json").exists()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2026-03-03T10:00Z,2026-03-03T09:00Z,", "before its start"),
        ("2026-03-03T10:00Z,2026-03-03T11:00Z,ignor", "did you mean 'ignore'"),
        ("2026-01-01T00:00Z,2027-01-01T00:00Z,", "no quiet time"),
    ],
)
def test_bad_incidents_get_a_message(cli, files, row, message):
    (files / "i.csv").write_text(f"start,end,kind\n{row}\n")
    result = cli("learn", files / "quiet.csv", "--incidents", files / "i.csv", "-o", files / "out.json")
    assert result.code == 2
    assert message in result.err


def test_a_log_is_never_overwritten(cli, files):
    before = (files / "quiet.csv").read_bytes()
    assert cli("learn", files / "quiet.csv", "-o", files / "quiet.csv").code == 2
    assert (files / "quiet.csv").read_bytes() == before
