import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.identify.records import EVIDENCE, STEP
from tocsin.respond import Engine, backtest
from tocsin.respond.ladder import Filter, Ladder, Mode
from tocsin.stopping.belief import advance

HOUR, DAY = 3600, 86400


def run(policy, *batches, baseline=None):
    engine = Engine(policy, baseline)
    return [decision for batch in batches for decision in engine.step(batch)] + engine.finish()


def climb(ladder, times, values):
    rows = np.zeros(len(times), EVIDENCE)
    rows["time"], rows["value"] = 1e9 + np.asarray(times), values
    return ladder.climb(rows, np.zeros(len(rows)))


def test_skipping_silence_equals_filtering_every_step():
    rng = np.random.default_rng(0)
    ratios = np.where(rng.random(3000) < 0.02, rng.exponential(1.5, 3000).astype(np.float32), 0.0).astype(
        float
    )
    belief = Filter(Mode.BELIEF, drift=0.011, onset=1e-4)
    log_odds, expected = belief.prior, []
    for ratio in ratios:
        log_odds = advance(log_odds, ratio - belief.drift, belief.onset)
        expected.append(log_odds)
    steps = np.flatnonzero(ratios)
    levels = climb(Ladder(belief, [math.inf]), steps * STEP, ratios[steps])[1]
    assert levels + belief.prior == pytest.approx(np.take(expected, steps), abs=1e-9)


def test_each_rung_needs_new_evidence_and_stops_refill():
    ladder = Ladder(Filter(Mode.BELIEF, 1e-3, 1e-6), [5.0, 6.0], refill=HOUR)
    times, values = [0, 10, 20, 30, 1900, 1900 + HOUR], [9, 4, 4, 9, 9, 9]
    alarms = climb(ladder, times, values)[0]
    assert alarms[["row", "rung"]].tolist() == [(0, 0), (2, 1), (4, 1), (5, 0)]


@settings(max_examples=12, deadline=None)
@given(st.data())
def test_batches_never_change_an_alarm(fortnight_policy, fortnight_events, data):
    baseline = data.draw(st.sampled_from([None, None, *fortnight_policy.baselines]))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    # Disorder, stragglers and wild timestamps are where a cut could matter.
    order = np.argsort(np.arange(len(fortnight_events)) + rng.exponential(2, len(fortnight_events)))
    order[rng.integers(len(order), size=5)] = len(order) - 1
    events = fortnight_events[order]
    cuts = np.sort([0, len(events), *rng.integers(len(events), size=60), *range(500, 520)])
    pieces = [events[start:stop] for start, stop in zip(cuts[:-1], cuts[1:], strict=True)]  # noqa: RUF007
    assert run(fortnight_policy, *pieces, baseline=baseline) == run(
        fortnight_policy, events, baseline=baseline
    )


def test_an_alarm_owes_nothing_to_later_events(fortnight_policy, fortnight_events):
    alarms = run(fortnight_policy, fortnight_events)
    assert len(alarms) >= 3
    for count, alarm in list(enumerate(alarms, 1))[::4]:
        past = fortnight_events.filter(fortnight_events["time"].dt.epoch("us") <= round(alarm.seconds * 1e6))
        assert run(fortnight_policy, past)[:count] == alarms[:count]


def test_backtest_gives_the_engines_alarms(fortnight_policy, fortnight, fortnight_events):
    result = backtest(fortnight_policy, fortnight.test, fortnight.incidents)
    for name, rule in {None: result.ours, **result.baselines}.items():
        live = run(fortnight_policy, fortnight_events, baseline=name)
        assert [alarm.time for alarm in rule.alarms] == [decision.time for decision in live]


@pytest.mark.parametrize("place", [0, 1, 700])
@pytest.mark.parametrize("wild", [400 * DAY, -400 * DAY])
def test_one_wild_timestamp_changes_nothing(policy, make, place, wild):
    events = make.merge(make.quiet(2, seed=1), make.attack(1.5 * DAY))
    spoilt = events[:place].vstack(make.events([wild], "rule 0")).vstack(events[place:])
    alarms = [decision.time for decision in run(policy, events)]
    assert alarms
    assert [decision.time for decision in run(policy, spoilt)] == alarms


def test_a_line_two_minutes_late_counts_and_an_older_one_is_reported(policy, make):
    engine = Engine(policy)
    counted = engine.intake.take(make.events([65, 50, 600, 55]))
    assert (counted["log_time"] - make.start).tolist() == [65, 65, 600]
    assert engine.intake.clock.read("late") == 1


def test_the_clock_recovers_when_the_log_steps_back(policy, make):
    events = make.events([DAY, DAY + 1, DAY + 2, *range(60)], "rule 0").vstack(make.attack(100))
    alarm, *_ = run(policy, events)
    assert 100 < alarm.seconds - make.start < 200


def test_window_baselines_agree_with_brute_force(policy, make):
    rng = np.random.default_rng(2)
    times, names = np.sort(rng.uniform(0, 900, 300)).round(), rng.integers(15, size=300)
    events = make.events(times, [f"rule {k}" for k in names])
    for name, statistic in (("count", len), ("distinct-signatures", lambda seen: len(set(seen)))):
        engine = Engine(policy, name)
        expected = [statistic(names[: i + 1][times[: i + 1] > t - 60]) for i, t in enumerate(times)]
        assert engine.detector.score(engine.intake.take(events))["value"].tolist() == expected
