from itertools import pairwise

import numpy as np
import pytest

from tocsin.identify.encode import Encoder
from tocsin.identify.evidence import Entities, logins
from tocsin.logs import LogReader, ReadOptions
from tocsin.respond import Engine, backtest, learn
from tocsin.respond.intake import Intake

LATER = 1_772_409_600 + 15 * 86400
STRANGER, REGULAR = "198.51.100.7", "203.0.113.1"


@pytest.fixture
def decide(source_policy):
    def run(lines, policy=source_policy):
        engine = Engine(policy)
        return engine.step(LogReader("log").feed("".join(lines).encode())) + engine.finish()

    return run


@pytest.mark.parametrize(
    ("source", "user"), [(REGULAR, "user0"), (STRANGER, "user0"), (STRANGER, "newcomer")]
)
@pytest.mark.parametrize("gap", [2, 90])
def test_a_user_who_mistypes_twice_is_not_blocked(decide, sshd, source, user, gap):
    days = [LATER + day * 86400 for day in range(5)]
    assert decide(sshd(at + gap * k, source, user, login=k == 2) for at in days for k in range(3)) == []


def test_two_slips_in_the_user_name_are_forgiven_too(decide, sshd):
    slips = [sshd(LATER + k, STRANGER, name, invalid=True) for k, name in enumerate(["alcie", "aliec"])]
    assert decide([*slips, sshd(LATER + 9, STRANGER, login=True), sshd(LATER + 99, STRANGER)]) == []


@pytest.mark.parametrize("gap", [180, 900, 3600])
def test_a_guesser_under_five_in_ten_minutes_is_blocked(decide, sshd, gap):
    first = decide(sshd(LATER + gap * k, STRANGER, "user0") for k in range(30))[0]
    assert (first.source, first.action) == (STRANGER, "block")
    assert first.seconds <= LATER + 4 * gap


def test_trust_is_for_one_account_and_a_login_after_failures_notifies(decide, sshd):
    def failures_allowed(user):
        return decide(sshd(LATER + k, REGULAR, user) for k in range(40))[0].seconds - LATER

    assert failures_allowed("root") < failures_allowed("user0") < 12
    last = decide(sshd(LATER + k, REGULAR, "user0", login=k == 40) for k in range(41))[-1]
    assert (last.action, last.note) == ("notify", "a login after a run of failures")


def test_guessing_spread_over_addresses_alarms_for_the_site(decide, sshd):
    decisions = decide(sshd(LATER + 20 * k, f"198.51.100.{k + 1}", "root") for k in range(60))
    assert [(d.source, d.action) for d in decisions] == [(None, "notify")]


def test_an_ipv6_source_is_its_64(decide, sshd):
    decisions = decide(sshd(LATER + k, f"2001:db8:1:2::{k + 1:x}", "root") for k in range(6))
    assert [d.source for d in decisions] == ["2001:db8:1:2::/64"]


def test_each_rung_of_a_ladder_needs_new_evidence(decide, sshd, server_log):
    policy = learn(server_log, per="source", ladder=["notify", "rate-limit", "block"])
    decisions = decide((sshd(LATER + 10 * k, STRANGER, "root") for k in range(100)), policy)
    assert [d.action for d in decisions] == ["notify", "rate-limit", "block"]
    assert np.diff([d.seconds for d in decisions]).min() > 10


def test_spoofable_alerts_only_notify(source_policy, make):
    def actions(spoofable):
        names = [f"exploit {k}" for k in range(30)]
        alerts = make.events(np.arange(30.0), names, service="sshd", source=STRANGER, spoofable=spoofable)
        return {decision.action for decision in Engine(source_policy).step(alerts)}

    assert (actions(False), actions(True)) == ({"block"}, {"notify"})


def test_a_full_table_keeps_the_guesser_among_passers_by(make, monkeypatch):
    sources = [STRANGER if k % 40 == 0 else f"10.0.{k // 250}.{k % 250}" for k in range(2000)]
    table = make.events(np.arange(2000.0), source=sources, user="root", outcome="failure")
    monkeypatch.setattr(logins, "MAX_SOURCES", 64)
    encoder = Encoder()
    evidence = logins.Logins(logins.LoginModel(), Entities("source", encoder))
    evidence.watch(Intake(encoder).take(table))
    kept = evidence.state["sources"]
    assert (len(kept), kept.values["failures"].max()) == (64, 50)


def test_cutting_a_log_never_changes_a_decision(source_policy, server_log):
    events = LogReader("log").feed(server_log.read_bytes())
    whole, engine = Engine(source_policy).step(events), Engine(source_policy)
    cuts = [0, *sorted(np.random.default_rng(0).integers(len(events), size=60)), len(events)]
    assert [d for a, b in pairwise(cuts) for d in engine.step(events[a:b])] == whole
    assert len(whole) > 80


def test_the_break_in_of_a_trusted_address_alarms(shared):
    log, options = shared / "logs/sshd/elastic_auth.log.gz", ReadOptions(tz="UTC", year=2017)
    result = backtest(learn(log, per="source", options=options), log, options=options, curves=False)
    during = [a for a in result.alarms if "2017-03-30T15:50" < a.time < "2017-03-30T16:02"]
    assert [alarm.action for alarm in during] == ["notify", "block", "notify"]  # an office is spared at first
    assert result.ours.guessing.guesses_allowed < result.baselines["fail2ban"].guessing.guesses_allowed
