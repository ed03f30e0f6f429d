"""The loop, on real twins of three hosts."""

import json
import os
import socket
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES
from tocsin.core.system.programs import search_path
from tocsin.report.twin.loop import loop_page
from tocsin.twin.launch import PACKAGES, isolated
from tocsin.twin.loop import (
    ACTIONS,
    Rollout,
    SimulatedEnv,
    Simulator,
    TwinEnv,
    TwinExperiment,
    emulate,
    load_policy,
    load_site,
    loop,
    play,
    watch,
)
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import step
from tocsin.twin.loop.policy import beliefs
from tocsin.twin.loop.rules import Exploring, steps
from tocsin.twin.loop.sensors import FAILURE, GATEWAY, IDS, LOGIN, Sensors

QUICK = EXAMPLES / "twin" / "loop-quick.yaml"


@pytest.fixture(scope="module")
def result(need):
    for program, package in (PACKAGES | {"redis-server": "redis-server"}).items():
        need(program, package)
    return loop(QUICK, seed=1)


@pytest.fixture
def saved(result, tmp_path):
    result.policy.save(tmp_path / "policy.json")
    return tmp_path / "policy.json"


def test_the_actions_are_identified_and_the_policy_defends(result, page, tmp_path):
    model, rules = result.policy.model, result.rules
    assert model.frees[[s.ISOLATE, s.ROTATE, s.RESTORE]].tolist() == [[0, 0], [0, 1], [1, 0]]
    assert model.acts[:, s.BUSY] == pytest.approx([0.9, 0.4], abs=0.2)
    assert rules["tocsin"].cost.mean < rules["none"].cost.mean / 2
    assert rules["oracle"].predicted < rules["tocsin"].predicted < rules["periodic"].predicted
    page.goto(loop_page(result).write(tmp_path / "loop.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator(".chart").count() == 4


def test_the_command(result, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("tocsin.twin.loop.learning.loop", lambda *_: result)
    found = cli("twin", "loop", QUICK, "-o", tmp_path / "policy.json", "--json").json
    assert (found["hosts"], found["rules"]["oracle"]["cost"]) == (3, vars(result.rules["oracle"].cost))
    world = Simulator(result.policy.site, result.policy.model)
    assert (play(world, load_policy(tmp_path / "policy.json"), 20) == play(world, result.policy, 20)).all()
    monkeypatch.undo()
    assert "a twin has at most 200" in cli("twin", "loop", "ring:201").err


def test_each_action_has_its_real_effect(result):
    site, luck = load_site(QUICK), np.array([7], np.uint64)
    wiring, entry = site.flows, site.flows.source >= 3
    with emulate(site) as twin:

        def take(action, host):
            step(twin, games, np.eye(3, dtype=int)[[host]] * action, luck)
            return games.flows["symbol"][0]

        games, seen = twin.start(luck, np.array([0])), 0
        for _ in range(150):
            seen |= np.bitwise_or.reduce(take(s.WAIT, 0))
        assert games.hosts["held"][0, :3].all()  # by a key, a saved password and Redis
        assert all(seen & sign for sign in (LOGIN, FAILURE, IDS, GATEWAY))
        assert not any(
            take(s.ISOLATE, 2)[(wiring.source == 2) | (wiring.target == 2)].any() for _ in range(5)
        )
        take(s.ROTATE, 2)
        assert (games.hosts["held"][0, 2], games.hosts["known"][0, 2]) == (True, False)
        take(s.RESTORE, 0)
        assert (games.hosts["held"][0, 0], games.hosts["known"][0, 0]) == (False, True)
        for action in (s.BLOCK, s.DECOY):
            twin.logs[0] = b""
            for _ in range(20):
                games.flows["timer"][0, wiring.target == 0] = 2
                games.flows["diverted"][0, wiring.target == 0] = action == s.DECOY
                take(s.WAIT, 0)
            assert not games.hosts["held"][0, 0]
            assert (b" decoy nginx" in twin.logs[0], b" web nginx" in twin.logs[0]) == (
                action == s.DECOY,
                False,
            )
        assert twin.counts.tables["service"][wiring.kind[entry][0], [s.CUT, s.DIVERTED], 1].all()


def test_a_twin_repeats_exactly_and_leaves_nothing(result):
    def children():
        return {
            pid
            for task in Path("/proc/self/task").iterdir()
            for pid in (task / "children").read_text().split()
        }

    before, devices = children(), socket.if_nameindex()
    with emulate(result.policy.site) as twin:
        assert children() > before
        assert play(twin, result.policy, 2, 5).tolist() == play(twin, result.policy, 2, 5).tolist()
    assert (children(), socket.if_nameindex()) == (before, devices)


def test_the_belief_is_nearly_calibrated_in_the_simulator(result):
    policy, pairs = result.policy, []
    exploring = Exploring(policy.site, np.random.default_rng(0))
    for _, games, _ in steps(Simulator(policy.site, policy.model), exploring, 500, np.random.default_rng(1)):
        policy.follow(games)
        pairs.append([beliefs(policy.site, games)[..., 3:].sum(axis=2), games.hosts["held"][:, :-1].copy()])
    believed, held = np.moveaxis(pairs, 1, 0)
    for low, high in ((0, 0.1), (0.1, 0.9), (0.9, 1.01)):
        chosen = (low <= believed) & (believed < high)
        assert held[chosen].mean() == pytest.approx(believed[chosen].mean(), abs=0.15)


def test_rollout_mends_a_policy_that_never_acts(result):
    policy = result.policy
    careless, world = (
        type(policy).learn(policy.site, policy.counts, 1e-4),
        Simulator(policy.site, policy.model),
    )
    assert (
        play(world, Rollout(careless, np.random.default_rng(0), 16), 20).mean()
        < 0.7 * play(world, careless, 20).mean()
    )


def test_watch_repeats_the_twins_decisions_through_commands(result, saved, cli, tmp_path):
    (tmp_path / "site.log").write_bytes(result.log)
    record = [
        sys.executable,
        "-S",
        "-c",
        f"import sys; print(*sys.argv[1:], file=open({str(tmp_path / 'ran')!r}, 'a'))",
    ]
    names = result.policy.site.names
    config = {
        "addresses": dict(zip(names, result.policy.site.addresses, strict=False)),
        "commands": {action: [*record, action, "{host}"] for action in ACTIONS[1:]},
    }
    (tmp_path / "watch.json").write_text(json.dumps(config))
    command = ["twin", "watch", saved, tmp_path / "site.log", "--replay", "--config", tmp_path / "watch.json"]
    dry = [json.loads(line) for line in cli(*command).out.splitlines()]
    actions = np.concatenate([games.hosts["action"] for games in result.episode])
    played = [f"{ACTIONS[actions[t, host]]} {names[host]}" for t, host in np.argwhere(actions)]
    assert played
    assert [f"{each['action']} {each['host']}" for each in dry][: len(played)] == played
    assert [json.loads(line) for line in cli(*command[1:]).out.splitlines()] == dry  # plain `watch`
    assert not (tmp_path / "ran").exists()
    cli(*command, "--enforce")
    assert (tmp_path / "ran").read_text().splitlines()[: len(played)] == played
    (tmp_path / "watch.json").write_text(json.dumps(config | {"protect": ["0.0.0.0/0"]}))
    assert '"enforced": true' not in cli(*command, "--enforce").out


def test_a_client_cannot_put_alerts_on_another_address():
    site = load_site(QUICK)
    forged = "Failed password for invalid user x from 192.0.2.11 port 1 ssh2 from 203.0.113.1 port 2 ssh2"
    symbols = Sensors(site).read(f"2026-03-02T00:00:00+00:00 web sshd[1]: {forged}")
    assert site.flows.source[symbols == FAILURE].tolist() == [3]


def test_both_environments_have_the_same_spaces(saved):
    check_env(simulated := SimulatedEnv(saved), skip_render_check=True)
    with TwinEnv(QUICK, level="loud") as real:
        assert (real.observation_space, real.action_space) == (
            simulated.observation_space,
            simulated.action_space,
        )
        real.reset(seed=0)
        seen, rewards, _, cut, _ = zip(*(real.step(5) for _ in range(24)), strict=True)  # restore the entry
    assert (all(each in simulated.observation_space for each in seen), sum(rewards) < 0, sum(cut)) == (
        True,
        True,
        1,
    )


def test_the_twin_is_an_experiment(saved):
    world = TwinExperiment(load_policy(saved), "restore")
    eager, deaf = ([{"limit": limit, "memory": 0.0}] for limit in (1, 100))
    assert world.trial(eager, 0, 0)[0] > 0
    assert world.truth(eager).mean() < world.truth(deaf).mean()
    assert world.observe(3, 0)["cost"].shape == (3, 1)


def test_a_damaged_policy_is_refused(saved):
    stored = json.loads(saved.read_text())
    saved.write_text(json.dumps(stored | {"hosts": stored["hosts"][:2]}))
    with pytest.raises(TocsinError, match="damaged"):
        load_policy(saved)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ({"a": {}, "b": {"services": ["ngnix"]}}, "host 'b'.*did you mean 'nginx'"),
        ({"a": {}, "b": {"services": [], "weakness": "key"}}, "host 'b'.*needs the service nginx"),
        ({"a": {}, "b": {"value": "high"}}, "host 'b'.*expected a number"),
        ({"a": {}, "b": {}, "c": {}}, "host 'c'.*no path"),
    ],
)
def test_a_network_that_cannot_be_built_is_refused_by_name(nodes, message):
    with pytest.raises(TocsinError, match=message):
        load_site({"nodes": nodes, "edges": [["a", "b"]]})


def test_the_gateway_allows_only_the_edges(result):
    code = f"""
import contextlib, itertools
from tocsin.twin.inside.servers import Servers
from tocsin.twin.loop import load_site
servers = Servers(load_site({str(QUICK)!r}))
for a, b in itertools.permutations(range(4), 2):
    with contextlib.suppress(ConnectionError):
        servers.connect(servers.site.addresses[a], servers.site.addresses[b], 22).close()
        print(f"{{a}}{{b}}")
"""
    command = isolated(sys.executable, "-c", code)
    reached = subprocess.check_output(command, text=True, env=os.environ | {"PATH": search_path()})
    assert reached.split() == ["01", "10", "12", "21", "30"]


def test_watch_follows_a_growing_log(result, tmp_path):
    class Clock:
        """Stands in for the wait between steps, and writes each step's lines."""

        def wait(self, seconds):
            with (tmp_path / "site.log").open("ab") as file:
                return not file.write(b"".join(next(steps, [b""])))

    steps = (
        list(lines) for _, lines in groupby(result.log.splitlines(keepends=True), lambda line: line[:20])
    )
    (tmp_path / "site.log").write_bytes(result.log)  # what is there at the start is passed over
    live = [(each.host, each.action) for each in watch(result.policy, [tmp_path / "site.log"], stop=Clock())]
    assert live
    (tmp_path / "site.log").write_bytes(result.log)
    assert live[0] == next(
        (each.host, each.action) for each in watch(result.policy, [tmp_path / "site.log"], replay=True)
    )
