import json

import numpy as np
import pytest

from tocsin.core.errors import TocsinError
from tocsin.core.units import WEEK
from tocsin.identify.encode import Encoder
from tocsin.identify.records import EVENT, EVIDENCE
from tocsin.respond import Costs, Window, backtest, learn, load_policy, read_incidents
from tocsin.respond.decider import Response
from tocsin.respond.detector import DetectionRule
from tocsin.respond.learning.calibrate import Replay, false_alarm_rates, meet_budget
from tocsin.stopping.files.models import parse_model
from tocsin.stopping.solvers.exact import solve_exact

HOUR, DAY = 3600, 86400


def test_the_extrapolated_rate_matches_a_tail_that_is_known():
    # One independent peak every six hours, exponential with mean 1: level h is reached 28 e^-h times a week.
    true_rates, covered = [], 0
    for seed in range(60):
        rng, events, rows = np.random.default_rng(seed), np.zeros(70, EVENT), np.zeros(70, EVIDENCE)
        events["time"] = events["log_time"] = rows["time"] = 1e9 + 6 * HOUR * np.arange(70)
        rows["event"], rows["value"] = np.arange(70), rng.exponential(1, 70)
        rule, response = DetectionRule("peaks", {"site": {}}), Response((), (), 0, HOUR)
        replay = Replay([(events, rows)], 2.5 * WEEK, rule, response, Encoder())
        level = meet_budget(replay, 1 / WEEK)
        (rate,) = false_alarm_rates(replay, [level], 1 / WEEK, 0)
        assert rate.extrapolated
        true_rates.append(28 * np.exp(-level))
        covered += rate.low <= rng.poisson(2.5 * true_rates[-1]) / 2.5 <= rate.high
    assert 0.3 < np.mean(true_rates) < 1
    assert covered >= 54


@pytest.mark.parametrize(("budget", "allowed"), [("1/week", 8), ("1/day", 56)])
def test_the_budget_holds_on_new_data(make, budget, allowed):
    policy = learn(make.quiet(10, seed=1), false_alarms=budget)
    assert policy.ladder[0].false_alarms.extrapolated == (budget == "1/week")
    assert len(backtest(policy, make.quiet(56, seed=2, first_day=10), curves=False).incidents) <= allowed


def test_the_thresholds_are_the_solvers(make):
    policy = learn(make.quiet(6), ladder=["notify", "page"])
    solution = solve_exact(parse_model(policy.stopping.model))
    assert [rung.log_odds for rung in policy.ladder] == pytest.approx(
        solution.log_odds_thresholds[::-1], abs=0.3
    )
    assert policy.stopping.lower_bound <= solution.upper_bound
    assert solution.lower_bound <= policy.stopping.upper_bound


def test_a_dearer_false_alarm_raises_the_threshold(make):
    cheap, dear = (
        learn(make.quiet(4), costs=Costs(false_alarm=c, intrusion_per_hour=100)) for c in (10, 1000)
    )
    assert dear.ladder[0].log_odds - cheap.ladder[0].log_odds == pytest.approx(np.log(100), abs=1.5)


@pytest.mark.parametrize("days", [[4.5], [1.5, 7.5]])
def test_unlabelled_attacks_are_set_aside_and_then_caught(make, days):
    policy = learn(make.merge(make.quiet(10), *(make.attack(day * DAY, count=14) for day in days)))
    assert len(policy.calibration.suspected) == len(days)
    assert policy.calibration.suspected[0].signatures[0].startswith("exploit")
    later = make.merge(make.quiet(2, seed=9, first_day=10), make.attack(11 * DAY))
    assert backtest(
        policy, later, [Window(make.start + 11 * DAY, make.start + 11 * DAY + 90)]
    ).ours.score.caught


def test_an_episode_vouched_for_is_learned_as_quiet(make):
    events = make.merge(make.quiet(10), make.attack(4.5 * DAY))
    policy = learn(events, [Window(make.start + 4.5 * DAY, make.start + 4.6 * DAY, "quiet")])
    assert policy.calibration.suspected == []
    assert "exploit 0" in policy.scopes["site"].evidence["rarity"].signatures


def test_labels_speed_up_their_own_kind_and_slow_down_no_other(make):
    events = make.merge(make.quiet(10), make.attack(4.5 * DAY))
    label = Window(make.start + 4.5 * DAY, make.start + 4.5 * DAY + 100)
    later = make.merge(
        make.quiet(4, seed=9, first_day=10), make.attack(11 * DAY), make.attack(13 * DAY, "other")
    )
    truth = [Window(make.start + day * DAY, make.start + day * DAY + 100) for day in (11, 13)]
    without, with_labels = (backtest(learn(events, labels), later, truth).ours for labels in (None, [label]))
    assert with_labels.delays[0] < without.delays[0]
    assert with_labels.delays[1] <= without.delays[1]
    assert with_labels.score.false_alarms <= without.score.false_alarms


@pytest.mark.parametrize("model", ["mixture", "empirical"])
def test_the_papers_count_model_catches_a_surge(make, model):
    surge = make.events(np.random.default_rng(0).uniform(0, 1800, 4000), "rule 0")
    shifted = [surge.with_columns(surge["time"].dt.offset_by(f"{day}d")) for day in (3, 7)]
    labels = [Window(make.start + day * DAY, make.start + day * DAY + 1800) for day in (3, 7)]
    policy = learn(make.merge(make.quiet(6), shifted[0]), labels, model=model)
    result = backtest(policy, make.merge(make.quiet(2, seed=4, first_day=6), shifted[1]), labels)
    assert result.ours.score.caught == 1
    assert result.ours.score.false_alarms <= 1
    assert "signatures" in result.baselines


def test_a_policy_survives_its_file_and_repeats_exactly(policy, make, tmp_path):
    policy.save(tmp_path / "policy.json")
    assert load_policy(tmp_path / "policy.json") == policy == learn(make.quiet(14))


def test_a_damaged_policy_is_refused_by_key(policy, tmp_path):
    path = tmp_path / "policy.json"
    policy.save(path)
    stored = json.loads(path.read_text())
    path.write_text(json.dumps({**stored, "ladder": []}))
    with pytest.raises(TocsinError, match="ladder"):
        load_policy(path)


def test_incidents_as_people_type_them(tmp_path):
    path = tmp_path / "incidents.csv"
    path.write_text("\ufeffStart;End;Kind\r\n\r\n2026-03-03 11:00;2026-03-03 12:00;Ignore\r\n", "utf-8")
    assert read_incidents(path, "Europe/Berlin") == [Window(1772532000, 1772535600, "ignore")]


def test_real_alerts_leaving_a_site_out(shared):
    folder = shared / "ait"
    others = [folder / "full" / f"{site}.csv.gz" for site in ("russellmitchell", "wardbeck", "fox")]
    policy = learn(others, folder / "incidents.csv", site_per_file=True)
    result = backtest(
        policy, folder / "stealthy" / "wheeler.csv.gz", folder / "incidents.csv", site_per_file=True
    )
    assert (result.ours.score.caught, result.overlaps) == (1, [])
    assert result.ours.score.false_alarms <= 1
    assert result.baselines["count"].score.caught == 0
