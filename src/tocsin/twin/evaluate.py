"""Record, learn, and then defend fresh episodes with each rule, on the same seed."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import polars as pl

from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.respond import Policy, learn
from tocsin.twin.jobs import Defence, Enforce, Fail2ban, Job
from tocsin.twin.launch import require, run
from tocsin.twin.plan import Plan, make_plan
from tocsin.twin.record import POLICY, Recording, keeping, record
from tocsin.twin.scenario import AnyScenario, Scenario, load_scenario
from tocsin.twin.simulate import ACCEPTED, FAILED, INVALID, Believing, Counting, Course, simulate

OURS, TUNED = "tocsin", "fail2ban-tuned"
RULES = (OURS, "fail2ban", TUNED, "first-alert", "none")
SETTINGS = [
    Fail2ban(*setting)
    for setting in itertools.product(
        range(1, 9), [*(MINUTE * n for n in (1, 2, 5, 7, 10, 15, 30)), HOUR, DAY], [10 * MINUTE, DAY]
    )
]


@dataclass(frozen=True)
class Tally:
    """An intrusion is `stopped` if it has not logged in when the episode ends."""

    intrusions: int
    stopped: int
    guesses_allowed: int


@dataclass(frozen=True)
class Score(Tally):
    clients_blocked: int
    levels: dict[str, Tally]

    @classmethod
    def of(cls, plan: Plan, course: Course) -> "Score":
        def tally(level: str | None) -> Tally:
            addresses = {each.address for each in plan.intruders if level in (None, each.name)}
            return Tally(
                len(addresses), len(addresses - course.got_in), sum(course.guesses[a] for a in addresses)
            )

        clients = course.blocked & {visit.address for visit in plan.visits}
        levels = {each.name: tally(each.name) for each in plan.intruders}
        return cls(**vars(tally(None)), clients_blocked=len(clients), levels=levels)


@dataclass(frozen=True)
class MeasuredScore(Score):
    """A rule in the twin. `reaction` is the median of scenario seconds from a block falling due to its effect."""

    setting: Fail2ban | None
    reaction: float | None
    without_reaction: Score
    predicted: Score
    reached_inner_host: int
    lag: float
    """How late, in scenario seconds, the worst hundredth of the steps began."""


@dataclass(frozen=True)
class Evaluation:
    """`settings` and `sshd_only`, which shows the policy no more than fail2ban sees, come from the simulator."""

    scenario: Scenario
    policy: Policy
    rules: dict[str, MeasuredScore]
    settings: list[tuple[Fail2ban, Score]]
    sshd_only: Score
    recording: Recording = field(repr=False)
    episodes: dict[str, Recording] = field(repr=False)


def _due(episode: Recording, defence: Defence) -> list[tuple[str, float, float]]:
    """Each block's source, the time of the line that called for it, and the time that it took effect."""
    counted = pl.col("signature").str.starts_with(FAILED) | (pl.col("signature") == INVALID)
    lines = episode.events.filter(counted).select("source", pl.col("time").dt.epoch("us") / 1e6).rows()
    lines = lines if isinstance(defence, Fail2ban) else episode.trace.alarms.get(OURS, [])
    found, previous = [], dict[str, float]()
    for source, effect in episode.trace.blocks:
        times = [at for own, at in lines if own == source and previous.get(source, 0) < at <= effect]
        if isinstance(defence, Fail2ban):
            jail = Counting(defence)
            times = [at for at in times if jail.fail(source, at)] or times[-1:]
        found.append((source, min(times, default=effect), effect))
        previous[source] = effect
    return found


def _course(episode: Recording, forgiven: list[tuple[str, float, float]]) -> Course:
    """By the server's own log, leaving out the guesses made while one of the `forgiven` blocks was on its way."""
    signature = pl.col("signature")
    tries = episode.events.filter(signature.str.starts_with(FAILED) | (signature == ACCEPTED))
    tries = tries.select("source", pl.col("time").dt.epoch("us") / 1e6, signature == ACCEPTED)
    course = Course(blocked={source for source, _ in episode.trace.blocks})
    for source, at, accepted in tries.rows():
        if not any(own == source and due < at <= effect for own, due, effect in forgiven):
            course.guesses[source] += 1
            course.got_in |= {source} if accepted else set()
    return course


def _measured(episode: Recording, defence: Defence, predicted: Score) -> MeasuredScore:
    due, lags = _due(episode, defence), sorted(episode.trace.lags) or [0.0]
    return MeasuredScore(
        **vars(Score.of(episode.plan, _course(episode, []))),
        setting=defence if isinstance(defence, Fail2ban) else None,
        reaction=round(median(effect - at for _, at, effect in due), 1) if due else None,
        without_reaction=Score.of(episode.plan, _course(episode, due)),
        predicted=predicted,
        reached_inner_host=len(episode.trace.moved),
        lag=round(lags[len(lags) * 99 // 100], 1),
    )


def evaluate(scenario: AnyScenario = None, seed: int = 0, out: Path | None = None) -> Evaluation:
    """Record, learn, and defend a fresh episode with each of `RULES`. The folder `out` gets the policy and the logs."""
    with keeping(out, ["recording", *RULES]):
        result = _evaluate(load_scenario(scenario), seed)
        if out:
            result.policy.save(out / POLICY)
            for name, recording in {"recording": result.recording, **result.episodes}.items():
                recording.save(out / name)
    return result


def _evaluate(scenario: Scenario, seed: int) -> Evaluation:
    """fail2ban is tuned in the simulator on this very episode, to block no more clients than the policy does there."""
    plan, wanted = make_plan(scenario, "episode", seed), scenario.episode
    require(fail2ban=True)
    recording = record(scenario, seed)
    budget = f"{wanted.false_alarms!r}/s"
    policy = learn(
        recording.events, recording.incidents, per="source", false_alarms=budget, block_for=wanted.block_for
    )

    ours = Score.of(plan, simulate(plan, Believing(policy)))
    settings = [(jail, Score.of(plan, simulate(plan, Counting(jail)))) for jail in SETTINGS]

    def rank(setting: tuple[Fail2ban, Score]) -> tuple[float, ...]:
        jail, score = setting
        return max(score.clients_blocked, ours.clients_blocked), score.guesses_allowed, -jail.findtime

    tuned, first_alert = min(settings, key=rank)[0], Fail2ban(maxretry=1, bantime=wanted.block_for)
    each: list[Defence] = [Enforce(policy.to_dict()), Fail2ban(), tuned, first_alert, None]
    defences = dict(zip(RULES, each, strict=True))
    traces = run([Job(scenario, plan, defence, paced=True) for defence in defences.values()], "Defending")
    episodes = {name: Recording.of(plan, trace) for name, trace in zip(defences, traces, strict=True)}
    rules = {}
    for name, defence in defences.items():
        model = Counting(defence) if isinstance(defence, Fail2ban) else None
        predicted = ours if name == OURS else Score.of(plan, simulate(plan, model))
        rules[name] = _measured(episodes[name], defence, predicted)
    sshd_only = Score.of(plan, simulate(plan, Believing(policy, sshd_only=True)))
    return Evaluation(scenario, policy, rules, settings, sshd_only, recording, episodes)
