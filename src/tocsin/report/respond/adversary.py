"""What an attacker who knows a learned policy can do, for the terminal and the backtest report."""

from collections.abc import Sequence

from tocsin.core.units import format_duration
from tocsin.report import charts
from tocsin.report.page import Page
from tocsin.respond.adversary import Adversary, AttackResult
from tocsin.respond.policy.model import Policy


def _row(name: str, outcome: AttackResult) -> list[object]:
    return [name, format_duration(outcome.seconds), f"{outcome.caught:.1%}"]


def adversary_line(policy: Policy, attacker: Adversary) -> str:
    informed, plain = attacker.informed, attacker.plain
    text = f"An attacker who knows the policy can stay {format_duration(informed.seconds)} on average"
    if policy.models.lottery is None:
        return f"{text}, and leave as the alarm comes."
    return (
        f"{text}, at a {informed.caught:.1%} risk of being caught. Without the secret daily draws it could stay "
        f"{format_duration(plain.seconds)}, at none."
    )


def adversary_section(page: Page, policy: Policy, attacker: Adversary) -> None:
    lottery = policy.models.lottery
    page.section("An attacker who knows the policy", adversary_line(policy, attacker))
    rows: list[Sequence[object]] = [
        _row("stays until it is caught", attacker.unaware),
        _row("watches the belief, and leaves at the best moment", attacker.informed),
        *([_row("the same, if the threshold were fixed", attacker.plain)] if lottery else []),
        [f"pauses, and works {attacker.slowdown:,.0f} times more slowly", "no limit", "0.0%"],
    ]
    caption = (
        "Up to the first response, under the policy's model of an intrusion. That spreads the evidence of its "
        "first hour evenly, so bursts are caught sooner than this. Being caught is taken to cost the "
        f"attacker as much as {format_duration(attacker.caught_seconds)} inside gains it."
    )
    page.table(["attacker", "mean time inside", "caught"], rows, caption=caption, highlight=[1])
    page.paragraph(
        f"From rest, about {attacker.safe_steps:.2g} ten-second steps with telling alerts fit under the lowest "
        "threshold. After that, evidence drains at a fixed rate, and no threshold stops an attacker who keeps "
        "below that rate, or whose actions raise no telling alert."
    )
    if lottery is None:
        page.paragraph("To make leaving in time a gamble, learn with --equilibrium.")
        return
    stems = charts.points(lottery.shifts, lottery.chances)
    x = charts.axis("shift of the first threshold, in log-odds")
    page.chart(
        charts.chart(
            [stems], x=x, y=charts.axis("chance", log=True, tickformat="~%", dtick="D2"), height=280
        ),
        title="The daily draw",
        caption="No mix of these thresholds with as few false alarms leaves the attacker less, to within "
        f"{lottery.exploitability:.3f} s. Whoever can read the policy file can work out the draws.",
    )
