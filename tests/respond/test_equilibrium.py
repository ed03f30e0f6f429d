import json

import numpy as np
import pytest

from tocsin.core.units import DAY
from tocsin.identify.evidence.logins import FORGIVING
from tocsin.identify.records import EVIDENCE, STEP
from tocsin.report.backtest import backtest_page
from tocsin.respond import Engine, backtest, learn, load_policy
from tocsin.respond.adversary import attacker as adversary
from tocsin.respond.adversary.equilibrium import best_mix
from tocsin.respond.draws import RandomThreshold
from tocsin.respond.ladder import Filter, Ladder, Mode
from tocsin.respond.learning.goal import Goal

CHANCES, ENDS = np.array([0.7, 0.2, 0.1]), np.array([0.0, 1.0, 3.0])


@pytest.fixture(scope="module")
def mixed(server_log):
    return learn(server_log, per="source", equilibrium=True)


def lottery(shifts, chances, key="0" * 32):
    return RandomThreshold(
        rule="sources", shifts=shifts, chances=chances, key=key, caught_seconds=1, exploitability=0
    )


def test_draws_follow_their_chances_and_hold_for_a_day():
    rows = np.zeros(40_000, EVIDENCE)
    rows["key"], rows["time"] = np.arange(40_000) // 200, 20_000 * DAY + np.arange(40_000) % 200 * DAY / 2
    drawn = lottery([-2, 0, 1], [0.1, 0.3, 0.6]).draw(rows["time"], rows["key"])
    assert [(drawn == shift).mean() for shift in (-2, 0, 1)] == pytest.approx([0.1, 0.3, 0.6], abs=0.012)
    assert (drawn[::2] == drawn[1::2]).all()
    other = lottery([-2, 0, 1], [0.1, 0.3, 0.6], key="1" * 32).draw(rows["time"], rows["key"])
    for independent in (other, np.roll(drawn, 2), np.roll(drawn, 200)):
        assert (drawn == independent).mean() == pytest.approx(0.46, abs=0.015)


def test_the_attackers_times_are_those_of_the_real_ladder():
    rng, games, steps = np.random.default_rng(0), 3000, 200
    draws = lottery([-2, 0, 1], [0.2, 0.3, 0.5])
    belief = Filter(Mode.BELIEF, 0.02, 1e-6)
    kind = rng.choice(3, games * steps, p=CHANCES)
    rows = np.zeros(games * steps, EVIDENCE)
    rows["key"] = np.repeat(np.arange(games), steps)
    rows["time"] = 20_000 * DAY + STEP * np.tile(np.arange(1, steps + 1), games)
    rows["value"] = rng.uniform(ENDS[kind - 1], ENDS[kind] + 3 * (kind == 0))
    rows = rows[kind > 0]
    alarmed = rows[Ladder(belief, [6.0]).climb(rows, draws.draw(rows["time"], rows["key"]))[0]["row"]]
    first = alarmed[np.unique(alarmed["key"], return_index=True)[1]]
    assert len(first) == games
    climb = adversary.climb_of(CHANCES, ENDS, belief.decay, 0.1, 70)
    survival = climb.survival(np.array([4.0, 6.0, 7.0]), np.array([0.2, 0.3, 0.5]))
    unaware = adversary.respond(climb, survival, 600, informed=False)
    assert unaware.seconds == pytest.approx((first["time"] % DAY).mean(), rel=0.025)
    assert unaware.caught == pytest.approx(1, abs=1e-3)


def test_two_thresholds_have_a_closed_form():
    # Each step climbs one cell. Going on past the low threshold earns (1 - p) 4 steps, and risks p caught.
    climb = adversary.Climb(1.0, np.full(6, 10.0), np.eye(6, 7, 1))
    thresholds = np.array([1.0, 5.0])
    for p, seconds in ((0.1, 20 + 0.9 * 40), (0.3, 20)):
        best = adversary.respond(climb, climb.survival(thresholds, np.array([p, 1 - p])), caught=160)
        assert (best.seconds, best.caught) == pytest.approx((seconds, p * (seconds > 20)))
    chances, secured = best_mix(climb, thresholds, np.array([[10.0, 0.0]]), caught=160)
    assert (*chances, secured) == pytest.approx((0.1, 0.9, 56 - 16))


def test_no_mix_within_the_budget_does_better():
    climb, thresholds = adversary.climb_of(CHANCES, ENDS, 0.02, 0.25, 28), np.arange(8, 29) / 4
    costs = np.exp(6 - thresholds)[None]

    def gain(chances):
        return adversary.respond(climb, climb.survival(thresholds, chances), 3600).gain

    chances, secured = best_mix(climb, thresholds, costs, 3600)
    assert costs[0] @ chances <= 1 + 1e-9
    assert gain(chances) == pytest.approx(secured, rel=1e-6)
    assert secured < 0.8 * gain(1.0 * (thresholds == 6))
    others = (chances + 1e-4) * np.random.default_rng(0).lognormal(0, 0.3, (300, 21))
    others /= others.sum(axis=1, keepdims=True)
    feasible = others[others @ costs[0] <= 1]
    assert len(feasible) > 20
    assert min(map(gain, feasible)) >= secured - 1e-9


def test_it_is_the_plain_policy_with_draws_that_cost_the_attacker(mixed, source_policy):
    assert mixed.model_copy(update={"models": source_policy.models}) == source_policy
    drawn, attacker = mixed.models.lottery, adversary.best_attacker(mixed)
    assert np.exp(-np.array(drawn.shifts)) @ drawn.chances <= 1 + 1e-6
    assert Engine(mixed).response.thresholds[0] + min(drawn.shifts) >= FORGIVING
    assert attacker.informed.gain < attacker.plain.gain
    assert attacker.plain.gain == pytest.approx(adversary.best_attacker(source_policy).informed.gain)
    assert drawn.exploitability < 1e-3
    assert (Goal.of(mixed).caught, Goal.of(source_policy).caught) == (3600, None)


def test_the_draws_repeat_with_the_seed(mixed, server_log):
    again, other = (learn(server_log, per="source", equilibrium=True, seed=seed) for seed in (0, 1))
    assert again == mixed
    assert other.models.lottery.key != mixed.models.lottery.key


def test_watch_with_restarts_raises_the_backtests_alarms(cli, mixed, source_policy, server_log, tmp_path):
    wide = mixed.models.lottery.model_copy(update={"shifts": [-1.0, 30.0], "chances": [0.5, 0.5]})
    mixed = mixed.model_copy(update={"models": mixed.models.model_copy(update={"lottery": wide})})
    mixed.save(policy := tmp_path / "policy.json")
    assert policy.stat().st_mode & 0o777 == 0o600
    assert load_policy(policy) == mixed
    ours, plain = (backtest(each, server_log, curves=False) for each in (mixed, source_policy))
    expected = [(alarm.time, alarm.source) for alarm in ours.alarms]
    assert expected != [(alarm.time, alarm.source) for alarm in plain.alarms]
    assert ours.baselines == plain.baselines
    log, out, lines = tmp_path / "auth.log", tmp_path / "out.jsonl", server_log.read_text().splitlines(True)
    for part in np.array_split(lines, 5):
        with log.open("a") as file:
            file.writelines(part)
        assert (
            cli("watch", policy, log, "--replay", "--state", tmp_path / "state", "--decisions", out).code == 0
        )
    assert [(d["time"], d["source"]) for d in map(json.loads, out.read_text().splitlines())] == expected


def test_the_commands_show_the_attacker(cli, fortnight, fortnight_policy, tmp_path):
    policy = tmp_path / "policy.json"
    learned = cli("learn", fortnight.train, "--equilibrium", "--caught", "1d", "-o", policy, "--json").json
    assert learned["attacker"]["informed"]["gain"] < learned["attacker"]["plain"]["gain"]
    tested = cli("backtest", policy, fortnight.test, "--json", "--report", tmp_path / "report.html").json
    assert tested["attacker"] == learned["attacker"]
    assert "The daily draw" in (tmp_path / "report.html").read_text()
    assert "leave as the alarm comes" in backtest_page(backtest(fortnight_policy, fortnight.test)).html()
    assert "add --equilibrium" in cli("learn", fortnight.train, "--caught", "1h", "-o", policy).err
