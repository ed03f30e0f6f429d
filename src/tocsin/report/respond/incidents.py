"""Incidents, and what a policy passed over, as tables that the terminal and the report share."""

import math
from collections.abc import Iterable, Sequence

from tocsin.report.page import Page
from tocsin.respond.evaluation.results import Backtest
from tocsin.respond.evaluation.scoring import FALSE, UNCONFIRMED
from tocsin.respond.incidents.incident import Incident, heaviest, listed
from tocsin.respond.policy.model import Noisy
from tocsin.respond.windows import stamp

Rows = tuple[list[str], list[list[object]]]
MOST_TOLD = 100
VERDICTS = {
    "true": "in a labelled intrusion",
    "false": "false alarm",
    "unreviewed": "not reviewed",
    "ignored": "in ignored time",
    "unconfirmed": "a source that never logged in",
}


def incident_rows(incidents: Iterable[Incident]) -> Rows:
    return ["id", "start", "hosts", "users", "addresses", "weightiest alert", "verdict"], [
        [
            incident.id,
            stamp(math.floor(incident.start)),
            *(listed(heaviest(names), 2) for names in (incident.hosts, incident.users, incident.addresses)),
            incident.clues()[0].signature[:60],
            incident.verdict,
        ]
        for incident in incidents
    ]


def noisy_rows(rules: Sequence[Noisy]) -> Rows:
    return ["noisiest rules", "alerts", "hosts", "most on"], [
        [
            rule.signature[:100],
            rule.alerts,
            rule.hosts,
            rule.top_host and f"{rule.top_host} ({rule.top_share:.0%})",
        ]
        for rule in rules
    ]


def incidents_section(page: Page, result: Backtest) -> None:
    page.section(
        "Incidents",
        "Open one for its steps. A weight is a log-likelihood ratio: each 2.3 makes an intrusion ten times as likely."
        if result.incidents
        else "The policy raised none.",
    )
    # Where there are too many to show, the false ones matter most, and routine blocks least.
    chosen = sorted(result.incidents, key=lambda i: (i.verdict != FALSE, i.verdict == UNCONFIRMED, -i.weight))
    for incident in sorted(chosen[:MOST_TOLD], key=lambda incident: incident.id):
        site = incident.site if len(result.timelines) > 1 else ""
        parts = (
            stamp(math.floor(incident.start)),
            site,
            incident.headline(),
            VERDICTS.get(incident.verdict or ""),
        )
        with page.fold(" · ".join(filter(None, parts))):
            if incident.tactics:
                page.paragraph(f"Tactics, in order: {', '.join(incident.tactics)}.")
            page.table(
                ["time", "host", "user", "alert", "why it counts", "times", "weight"],
                (
                    [
                        stamp(math.floor(s.seconds)),
                        s.host,
                        s.user,
                        s.signature,
                        s.reason,
                        s.count,
                        round(s.weight, 1),
                    ]
                    for s in incident.in_order()
                ),
            )
            page.code("\n".join(sorted(line for step in incident.steps for line in step.lines)[:20]))
    if len(chosen) > MOST_TOLD:
        page.note(f"{MOST_TOLD} of {len(chosen):,} incidents are shown. --json gives them all.")


def passed_over_section(page: Page, result: Backtest) -> None:
    page.section("What it did not act on", "If one of these is an attack, the policy missed it.")
    if result.passed_over:
        page.table(
            ["busiest with no incident", "kind", "site", "alerts", "commonest rule"],
            ([own.name, own.kind, own.site, own.alerts, own.signature] for own in result.passed_over),
        )
    page.table(
        *noisy_rows(result.noisiest), caption="A rule can be muted everywhere, or on one host for a time."
    )
