"""What a policy and a backtest come to, in sentences that the terminal and the report share."""

from tocsin.core.intervals import poisson_interval
from tocsin.core.units import DAY, WEEK, format_duration
from tocsin.report.page import Tone
from tocsin.respond.evaluation.plain import MOST, plain_terms
from tocsin.respond.evaluation.results import Backtest, Point, RuleResult
from tocsin.respond.evaluation.scoring import FALSE, UNREVIEWED
from tocsin.respond.policy.model import Policy, Rate
from tocsin.respond.scope import described

FEWEST_ALERTS = 100  # in a backtest that says anything


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def delay_text(delay: float | None) -> str:
    return "missed" if delay is None else format_duration(delay)


def rounded(number: float, digits: int) -> str:
    """To so many significant digits, written out.

    >>> rounded(3256.7, 3)
    '3,260'
    """
    return f"{float(f'{number:.{digits}g}'):,.12g}"


def rate_text(rate: Rate) -> str:
    how = "extrapolated" if rate.extrapolated else "measured"
    middle, low, high = (rounded(x, 2) for x in (rate.per_week, rate.low, rate.high))
    return f"{middle} a week ({how}; on later logs as long as these, {low} to {high} at 95%)"


def plain_lines(policy: Policy) -> list[str]:
    """What a policy per source does to a new address, for each rung and service."""
    lines = []
    for rung, step in enumerate(policy.ladder, 1):
        does = f"{step.action}s" if step.action in ("block", "rate-limit") else f"answers with {step.action}"
        for service, kinds in plain_terms(policy, rung).items():
            *others, last = (f"{count or f'over {MOST}'} {kind}" for kind, count in kinds.items())
            lines.append(f"{service}: {does} after {', '.join(others) + ' or ' * bool(others)}{last}.")
    return lines


def policy_lines(policy: Policy) -> list[str]:
    calibration = policy.calibration
    if not calibration.learned_from:
        return [
            "The built-in policy has learned from no logs, so its rate of false alarms is not known.",
            *plain_lines(policy),
        ]
    events = sum(learned.events for learned in calibration.learned_from)
    budget = calibration.budget_per_week
    goal = (
        "your costs"
        if budget is None
        else f"a budget of {budget:.3g} false alarm{'s' * (budget != 1)} a week"
    )
    quiet = format_duration(calibration.quiet_weeks * WEEK)
    lines = [f"Learned from {counted(events, 'event')} and {quiet} of quiet time, for {goal}."]
    lines.append(f"It watches {described(policy.scopes)}.")
    lines += [
        f"{'Then it will' if number else 'It will'} {rung.action} in error {rate_text(rung.false_alarms)}."
        if rung.action in ("notify", "block", "rate-limit")
        else f"It will run {rung.action} in error {rate_text(rung.false_alarms)}."
        for number, rung in enumerate(policy.ladder)
    ]
    first = policy.ladder[0].false_alarms
    if first.extrapolated:
        lines.append(
            f"The logs are too short to show that rate, so it comes from the tail of a replay that raised "
            f"{counted(first.replayed, 'incident')} on data it had not fitted to."
        )
    if calibration.migrated:
        lines.append(
            "An earlier release learned this policy. Learn again, and it will watch each host and user."
        )
    if calibration.intrusions:
        lines.append(f"Labels: {calibration.labels_used}.")
    return lines + plain_lines(policy)


def suspected_lines(policy: Policy, most: int = 5) -> list[str]:
    suspected = policy.calibration.suspected
    if not suspected:
        return []
    lines = [
        f"Set aside {counted(len(suspected), 'suspected episode')}, which only the interval's upper end counts. "
        "If one was harmless, list it in the incidents file with kind 'quiet' and learn again:"
    ]
    for episode in suspected[:most]:
        where = f"{episode.site}{f', {episode.source}' if episode.source else ''}"
        lines.append(f"  {where}, {episode.start} to {episode.end}: {'; '.join(episode.signatures[:2])}")
    return lines + [f"  and {len(suspected) - most} more, in the policy file"] * (len(suspected) > most)


def outcome_text(result: Backtest, point: Point) -> str:
    delay = "" if point.median_delay is None else f", with a median delay of {delay_text(point.median_delay)}"
    caught = f"caught {point.caught} of {counted(len(result.intrusions), 'intrusion')}{delay}"
    return f"{caught}, and raised {counted(point.false_alarms, 'false incident')}"


def too_little(result: Backtest) -> bool:
    return result.alerts < FEWEST_ALERTS or result.quiet_weeks * WEEK < DAY / 2


def over_budget(result: Backtest) -> bool:
    """Whether chance cannot explain how far the false or unreviewed incidents exceed the budget."""
    budget, count = result.policy.calibration.budget_per_week, result.ours.score.false_alarms
    return bool(budget and count > 1 and poisson_interval(count)[0] > budget * result.quiet_weeks)


def verdict(result: Backtest) -> tuple[str, Tone]:
    """What a reader must know, the worst first. Injected intrusions have no say in it."""
    score, guessing = result.ours.score, result.ours.guessing
    quiet, budget = format_duration(result.quiet_weeks * WEEK), result.policy.calibration.budget_per_week
    kind = UNREVIEWED if result.injected and not guessing else FALSE
    raised = f"{counted(score.false_alarms, f'{kind} incident')} in {quiet}"
    bad, warnings = [], []
    if guessing and guessing.sessions_blocked:
        bad.append(
            f"The policy would have blocked {counted(guessing.sessions_blocked, 'login')} of real users."
        )
    if over_budget(result):
        unless = ", unless most were real" * (kind == UNREVIEWED)
        bad.append(f"The budget of {budget:.3g} a week is broken{unless}: {raised}.")
    if too_little(result):
        warnings.append(
            f"There is too little to judge: {counted(result.alerts, 'alert')} in {quiet} of quiet time."
        )
    if result.missed_windows:
        warnings.append("The incidents file does not match these logs.")
    if result.overlaps:
        warnings.append("The policy was tested on logs that it learned from.")
    if result.winners:
        best = min(
            (result.baselines[name] for name in result.winners), key=lambda rule: rule.score.mean_delay
        )
        warnings.append(f"A simple rule won: {best.description} {outcome_text(result, best.score)}.")
    if not result.injected:
        ours = f"The policy {outcome_text(result, score)} in {quiet} of quiet time."
        ours += " No simple rule did better with as few." * (not result.winners)
        good = score.caught == len(result.intrusions)
    elif guessing and guessing.guesses:
        guessers = counted(guessing.guessers, "guesser")
        ours = f"The policy blocked {guessing.stopped:,} of {guessers}, and raised {raised}."
        good = all(
            guessing.stopped >= (rule.guessing or guessing).stopped for rule in result.baselines.values()
        )
    else:
        ours = f"{counted(result.alerts, 'alert')} became {counted(len(result.incidents), 'incident')}. "
        ours, good = f"{ours}With no labels, this cannot show what the policy would catch.", False
    return " ".join([*bad, *warnings, ours]), "bad" if bad else "good" if good and not warnings else "warning"


def cautions(result: Backtest) -> list[str]:
    lines = []
    if result.overlaps:
        lines.append(
            f"These logs overlap those that the policy learned from ({'; '.join(result.overlaps[:3])}), "
            "so the results flatter it. Backtest on later logs."
        )
    if result.missed_windows:
        lines.append(
            f"None of the {counted(result.missed_windows, 'row')} of the incidents file falls within these logs. "
            "Check its site names and time zone."
        )
    if result.injected:
        lines.append(
            "No intrusion in these logs is labelled. "
            * (not result.missed_windows)
            + "Catches and delays are those of made-up intrusions, injected into a copy of the logs. "
            "They suit the model, and prove nothing."
        )
    if late := sum(timeline.late for timeline in result.timelines):
        lines.append(f"{counted(late, 'line')} came more than 2 minutes late, and did not count.")
    return lines


def rule_name(result: Backtest, rule: RuleResult) -> str:
    return "Tocsin" if rule is result.ours else rule.description


def rule_rows(result: Backtest) -> tuple[list[str], list[list[object]]]:
    """A table of every rule, the policy first."""
    headers = [
        "rule",
        "injected intrusions caught" if result.injected else "caught",
        "median delay",
        "unreviewed incidents" if result.injected and not result.ours.guessing else "false incidents",
    ]
    rows: list[list[object]] = []
    for rule in (result.ours, *result.baselines.values()):
        score = rule.score
        caught = f"{score.caught} of {len(result.intrusions)}"
        rows.append([rule_name(result, rule), caught, delay_text(score.median_delay), score.false_alarms])
    return headers, rows


def guessing_rows(result: Backtest) -> tuple[list[str], list[list[object]]]:
    """Per source: what each rule's blocks would have done to guessers, and to users. Empty for a site."""
    headers = [
        "rule",
        "guessers blocked",
        "guesses before a first block",
        "guesses allowed",
        "logins blocked",
    ]
    return headers, [
        [
            name,
            f"{found.stopped:,} of {found.guessers:,}",
            found.guesses_before_block,
            f"{found.guesses_allowed:,} of {found.guesses:,}",
            f"{found.sessions_blocked:,} of {found.sessions:,}",
        ]
        for name, rule in (("Tocsin", result.ours), *((r.description, r) for r in result.baselines.values()))
        if (found := rule.guessing) and found.guesses
    ]
