"""`tocsin backtest`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Ray, Report, Seed
from tocsin.cli.options import logs as flags
from tocsin.cli.options.respond import Incidents, PolicyFile, Settings, SitePerFile, guard_settings

MOST_TOLD = 3


def command(
    policy: PolicyFile,
    logs: flags.Logs,
    incidents: Incidents = None,
    site_per_file: SitePerFile = False,
    report: Report = None,
    alarms: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the alarms to this file.")] = None,
    config: Settings = None,
    log_format: flags.Format = None,
    tz: flags.Tz = None,
    year: flags.Year = None,
    columns: flags.Columns = None,
    seed: Seed = 0,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Replay a policy over past logs, beside simple rules tuned to the same budget.

    Example: tocsin backtest policy.json examples/watch/synthetic-auth.log --report report.html
    """
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.core.tables import write_csv
    from tocsin.report.respond import summary
    from tocsin.respond import backtest
    from tocsin.respond.adversary import best_attacker

    destinations([report, alarms], [policy, *logs, incidents])
    options = flags.read_options(log_format, tz, year, columns)
    result = backtest(
        policy,
        logs,
        incidents,
        site_per_file=site_per_file,
        options=options,
        curves=bool(report),
        settings=guard_settings(config),
        seed=seed,
    )
    tables = [table(*rows) for rows in (summary.rule_rows(result), summary.guessing_rows(result)) if rows[1]]
    worst = sorted(result.incidents, key=lambda incident: -incident.weight)[:MOST_TOLD]
    told = [incident.story() for incident in worst if result.policy.per == "site"]
    lines = [*told, *tables, summary.verdict(result)[0], *summary.cautions(result)]
    if alarms:
        write_csv(result.alarm_table(), alarms)
    if report:
        from tocsin.report.backtest import backtest_page

        lines.append(f"Report: {backtest_page(result).write(report)}")
    found = {
        **vars(result.ours),
        "incidents": [incident.to_dict() for incident in result.incidents],
        "baselines": result.baselines,
        "intrusions": [window.to_dict() for window in result.intrusions],
        **{name: getattr(result, name) for name in ("injected", "quiet_weeks", "overlaps", "winners")},
        **{name: getattr(result, name) for name in ("alerts", "passed_over", "noisiest")},
        "attacker": result.policy.stopping and best_attacker(result.policy),
        "too_late": sum(timeline.late for timeline in result.timelines),
    }
    emit(found, as_json, "\n\n".join(lines))
