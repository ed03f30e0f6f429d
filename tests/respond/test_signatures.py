"""What the signature model must catch, and what it must let pass."""

import numpy as np
import pytest

from tocsin.respond import Engine

HOUR, DAY = 3600, 86400


@pytest.fixture
def alarms(policy, make):
    def hours(*extra, days=6, quiet=None):
        quiet = make.quiet(days, seed=5) if quiet is None else quiet
        engine = Engine(policy)
        opening = {d.incident: d.seconds for d in engine.step(make.merge(quiet, *extra))[::-1]}
        return sorted((seconds - make.start) / HOUR for seconds in opening.values())

    return hours


def test_a_familiar_login_that_fires_seven_rules_is_one_piece_of_evidence(alarms):
    assert alarms() == []


def test_a_stealthy_intrusion_is_caught_in_its_first_minute(alarms, make):
    (hour,) = alarms(make.attack(80 * HOUR))
    assert 80 < hour < 80 + 1 / 60


def test_an_intrusion_does_not_teach_that_it_is_normal(alarms, make):
    assert [int(hour) for hour in alarms(*(make.attack(h * HOUR) for h in (50, 80, 110)))] == [50, 80, 110]


def test_a_flood_of_the_commonest_signature_is_caught(alarms, make):
    (hour,) = alarms(make.events(80 * HOUR + np.linspace(0, 120, 3000), "rule 0"))
    assert 80 < hour < 80 + 1 / 60


def test_a_slow_rise_is_caught(alarms, make):
    # From the usual rate to twenty times that, doubling every sixteen hours.
    rates = 60 * 2 ** (np.arange(72) / 16)
    rise = np.concatenate([(60 + h + np.arange(int(rate)) / rate) * HOUR for h, rate in enumerate(rates)])
    assert 60 < alarms(make.events(rise, "rule 0"))[0] < 132


def test_a_ruleset_update_costs_one_alarm_and_leaves_the_model_awake(alarms, make):
    rng = np.random.default_rng(0)
    update = [make.events(rng.uniform(30, 144, int(1500 * 0.88**k)) * HOUR, f"new {k}") for k in range(40)]
    assert [int(hour) for hour in alarms(*update, make.attack(120 * HOUR))] == [30, 120]


def test_a_sensor_restart_costs_one_alarm_at_most(alarms, make):
    quiet = make.quiet(6, seed=5)
    hour = (quiet["time"].dt.epoch("s") - make.start) / HOUR
    restart = make.events(np.full(20, 70.0 * HOUR), [f"rule {k}" for k in range(20)])
    assert len(alarms(restart, quiet=quiet.filter((hour < 60) | (hour > 70)))) <= 1


def weight(policy, events):
    engine = Engine(policy)
    return engine.detector.score(engine.intake.take(events, vouched=True))["value"][-1]


def test_severity_weighs(policy, make):
    low, high = (weight(policy, make.events([0], "unseen", severity=s)) for s in ("low", "high"))
    assert high - low == pytest.approx(np.log(6), abs=0.02)


def test_a_familiar_signature_on_another_host_counts(policy, make):
    times = np.arange(0, 2 * DAY, 600.0)
    usual = make.merge(make.events(times, "rule 0", host="mail"), make.events(times, "rule 1", host="web"))
    assert weight(policy, usual.vstack(make.events([2 * DAY], "rule 0", host="web"))) > 1
