"""The online framework on real daemons: a static and an adaptive policy watch one twin as its load changes."""

from dataclasses import dataclass, field
from pathlib import Path

from tocsin.core.units import DAY
from tocsin.respond import Policy, learn
from tocsin.twin.jobs import Compare, Job
from tocsin.twin.launch import run
from tocsin.twin.plan import make_plan
from tocsin.twin.record import POLICY, Recording, keeping, record
from tocsin.twin.scenario import AnyScenario, Scenario, load_scenario


@dataclass(frozen=True)
class Watched:
    """One policy's alarms in Unix seconds, and its delay on each intrusion, None for a miss."""

    true_alarms: list[float]
    false_alarms: list[float]
    false_alarms_a_day: float
    delays: list[float | None]

    @property
    def caught(self) -> int:
        return sum(delay is not None for delay in self.delays)


@dataclass(frozen=True)
class Adaptation:
    """`swaps` are the times at which the adaptive watcher took up a new policy."""

    scenario: Scenario
    policy: Policy
    policies: dict[str, Watched]
    swaps: list[float]
    episode: Recording = field(repr=False)


def _watched(times: list[float], episode: Recording) -> Watched:
    hits = [[at for at in times if window.start <= at <= window.until] for window in episode.incidents]
    false = sorted(set(times).difference(*hits))
    delays = [
        own[0] - window.start if own else None for own, window in zip(hits, episode.incidents, strict=True)
    ]
    days = (episode.plan.end - episode.plan.start) / DAY
    return Watched(sorted(set(times) - set(false)), false, len(false) / days, delays)


def adapt(scenario: AnyScenario = None, seed: int = 0, out: Path | None = None) -> Adaptation:
    """Learn a policy for the whole site, and run the scenario's `adapt` phase. The folder `out` gets both."""
    with keeping(out, ["episode"]):
        result = _adapt(load_scenario(scenario), seed)
        if out:
            result.policy.save(out / POLICY)
            result.episode.save(out / "episode")
    return result


def _adapt(scenario: Scenario, seed: int) -> Adaptation:
    early = scenario.intruders.model_copy(update={"planted": (scenario.adapt.planted,) * 2})
    scenario = scenario.model_copy(update={"intruders": early})
    plan, recording = make_plan(scenario, "adapt", seed), record(scenario, seed)
    policy = learn(recording.events, recording.incidents, false_alarms=f"{scenario.adapt.false_alarms!r}/s")
    (trace,) = run([Job(scenario, plan, Compare(policy.to_dict()))], "Adapting")
    episode = Recording.of(plan, trace)
    policies = {name: _watched([at for _, at in alarms], episode) for name, alarms in trace.alarms.items()}
    return Adaptation(scenario, policy, policies, trace.swaps, episode)
