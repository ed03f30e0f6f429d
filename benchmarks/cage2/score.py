"""Time our model of CAGE-2, and score defenders in it and in CybORG's own engine.

    python benchmarks/cage2/score.py [speed] [ours] [cyborg] [--episodes 100] [--defender tocsin]

`cyborg` needs the package csle-cyborg, a fork of CybORG 2.1. It ships without the scenario's files, so the hosts
are described to it from our tables. Actions, attackers, monitor, wrappers and rewards are its own.
"""

import argparse
import random
import time

import numpy as np

from tocsin.cage2 import ATTACKERS, HOSTS, Batch, Cage2Env, Cage2VectorEnv, Defender, score
from tocsin.cage2 import scenario as s
from tocsin.cage2.baselines import BASELINES
from tocsin.core.intervals import estimate

PROGRAMS = {21: "femitter", 22: "ssh", 25: "smtp", 80: "webserver", 139: "smb", 443: "webserver", 3389: "rdp"}


def speed(options):
    batch, vector, single = (
        Batch(ATTACKERS[:2], 4096, np.random.default_rng(0)),
        Cage2VectorEnv(num_envs=4096),
        Cage2Env(),
    )
    for name, game, size in (
        ("Batch", batch, 4096),
        ("vector environment", vector, 4096),
        ("single", single, ()),
    ):
        actions, rates = (
            np.random.default_rng(0).integers(len(s.ACTIONS), size=np.r_[100, size].astype(int)),
            [],
        )
        for _ in range(20):
            game.reset()
            started = time.process_time()
            for action in actions:
                game.step(action)
            rates.append(actions.size / (time.process_time() - started))
        print(f"{name}: {max(rates):,.0f} steps a second")


def ours(options):
    found = score(options.defender, options.episodes, options.seed)
    for attacker, means in found.rewards.items():
        print(attacker, *means.values(), sep=" | ")
    print(f"total {found.total}; {found.seconds_per_decision * 1e3:.2g} ms a decision")


def image(host):
    windows, ports, others = s._IMAGES[host]
    root, processes = "SYSTEM" if windows else "root", []
    for port, gain in [*ports.items(), *((port, s.NONE) for port in (135, 445)[:others])]:
        process = {"Process Type": PROGRAMS.get(port, "mysql") if gain or port == 22 else "unknown"}
        process |= {"Username": root if gain == s.ROOT or port == 22 else "service", "Properties": ["rfi"]}
        process |= {"Connections": [{"local_port": port, "local_address": "0.0.0.0"}], "PID": port}
        processes.append(process | {"Process Name": str(port), "Process Version": "haraka 2.7.0", "PPID": 1})
    users = [
        {"Username": name, "Bruteforceable": name == "pi" and ports.get(22)}
        for name in (root, "service", "pi", "ubuntu")
    ]
    system = ("WINDOWS", "WINDOWS_SVR_2008", "W6_1_7601") if windows else ("LINUX", "UBUNTU", "U18_04_3")
    name, worth = HOSTS[host], {0: "None", 1: "Low", 10: "Medium"}[s.ROOT_COST[host]]
    found = {
        "System info": dict(
            zip(("OSType", "OSDistribution", "OSVersion"), system, strict=True), Architecture="x64"
        ),
        "Processes": processes,
        "User Info": users,
        "info": {HOSTS[s.LEADS_TO[host]]: {"Interfaces": "IP Address"}, name: {"Interfaces": "All"}},
        "ConfidentialityValue": worth,
        "AvailabilityValue": "High" if host == s.OP_SERVER else worth,
    }
    if host == s.OP_SERVER:
        processes.append({"PID": 1043, "PPID": 1, "Process Name": "OTService", "Username": "root"})
        found["Services"] = {"OTService": {"active": True, "PID": 1043}}
        found["info"][name]["Services"] = ["OTService"]
    return found


def scenario():
    def agent(hosts, actions, reward, sessions):
        known = {host: {"Interfaces": "All", "System info": "All", "User info": "All"} for host in hosts}
        common = {"AllowedSubnets": list(s.SUBNETS), "agent_type": "SleepAgent", "wrappers": []}
        return common | {
            "INT": {"Hosts": known},
            "actions": actions,
            "reward_calculator_type": reward,
            "starting_sessions": sessions,
        }

    monitors = [
        {
            "hostname": host,
            "name": host,
            "parent": "server",
            "type": "VelociraptorClient",
            "username": "ubuntu",
        }
        for host in HOSTS
    ]
    server = {"hostname": "Defender", "name": "server", "type": "VelociraptorServer", "username": "ubuntu"}
    server |= {"artifacts": ["NetworkConnections", "ProcessCreation"], "num_children_sessions": 2}
    foothold = {"hostname": "User0", "name": "foothold", "type": "RedAbstractSession", "username": "SYSTEM"}
    blue = agent(
        HOSTS, ["Sleep", "Monitor", *s.VERBS], "HybridAvailabilityConfidentiality", [*monitors, server]
    )
    red = agent(["User0"], list(s.RED_ACTIONS), "HybridImpactPwn", [foothold])
    subnets = {}
    for net in (s.ENTERPRISE_NET, s.OPERATIONAL_NET, s.USER_NET):
        members = sorted(np.array(HOSTS)[net == s.SUBNET_OF].tolist(), key=lambda host: host == "Defender")
        closed = {"User": {"in": "None", "out": "all"}} if net == s.OPERATIONAL_NET else {}
        rules = closed | {"all": {"in": "all", "out": "all"}}
        subnets[s.SUBNETS[net]] = {"Hosts": members, "Size": len(members), "NACLs": rules}
    hosts = {name: image(host) for host, name in enumerate(HOSTS)}
    return {"Agents": {"Blue": blue | {"adversary": "Red"}, "Red": red}, "Hosts": hosts, "Subnets": subnets}


def cyborg(options):
    from csle_cyborg.agents import B_lineAgent, RedMeanderAgent, SleepAgent
    from csle_cyborg.agents.wrappers.challenge_wrapper import ChallengeWrapper
    from csle_cyborg.main import Main

    random.seed(options.seed)
    defender, rng, total, variance = Defender(), np.random.default_rng(options.seed), 0, 0
    for name, attacker in zip(ATTACKERS, (B_lineAgent, RedMeanderAgent, SleepAgent), strict=True):
        env, lost = ChallengeWrapper("Blue", Main(scenario(), agents={"Red": attacker})), 0
        rewards = np.empty((2 if name == "sleep" else options.episodes, s.LENGTHS[-1]))
        for row in rewards:
            seen = env.reset()[0]
            defender.end_episode()
            for t in range(len(row)):
                rule = BASELINES.get(options.defender)
                action = int(rule(seen[None], rng)[0]) if rule else defender.get_action(seen)
                seen, row[t] = env.step(action)[:2]
            lost += not any(defender.attackers().values())
        sums = rewards.cumsum(axis=1)[:, np.array(s.LENGTHS) - 1]
        whole = estimate(sums.sum(axis=1))
        total, variance = total + whole.mean, variance + whole.se**2
        print(
            name,
            *map(estimate, sums.T),
            f"{lost} episodes that our model cannot explain",
            sep=" | ",
            flush=True,
        )
    print(f"total {total:.2f} ± {variance**0.5:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "ours"])
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--defender", default="tocsin")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for wanted in given.parts:
        {part.__name__: part for part in (speed, ours, cyborg)}[wanted](given)
