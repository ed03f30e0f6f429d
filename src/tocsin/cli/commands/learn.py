"""`tocsin learn`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Ray, Seed
from tocsin.cli.options import logs as flags
from tocsin.cli.options.respond import Incidents, Settings, SitePerFile, guard_settings


def command(
    logs: flags.Logs,
    output: Annotated[Path, typer.Option("-o", "--out", metavar="POLICY", help="The policy file to write.")],
    incidents: Incidents = None,
    site_per_file: SitePerFile = False,
    per: Annotated[
        str,
        typer.Option(
            metavar="site|source", help="site: the site, each host and each user. source: each address."
        ),
    ] = "site",
    false_alarms: Annotated[
        str | None, typer.Option(metavar="RATE", help="How many are bearable.  [default: 1/week]")
    ] = None,
    costs: Annotated[Path | None, typer.Option(metavar="FILE", help="Costs, in place of a budget.")] = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="signatures|mixture|empirical", help="The last two are Hammar and Stadler's count model."
        ),
    ] = "signatures",
    ladder: Annotated[
        str | None, typer.Option(metavar="ACTIONS", help="An action for each stop: notify,rate-limit,block.")
    ] = None,
    block_for: Annotated[str, typer.Option(metavar="DURATION", help="How long a block lasts.")] = "4h",
    mute: Annotated[
        list[str] | None, typer.Option(metavar="SIGNATURE", help="Ignore this signature.")
    ] = None,
    always: Annotated[
        list[str] | None, typer.Option(metavar="SIGNATURE", help="Alarm whenever this signature fires.")
    ] = None,
    tuning: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Mutes by host or user, and rules that always alarm.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Use the marks, mutes and maintenance of this watch state."),
    ] = None,
    equilibrium: Annotated[
        bool,
        typer.Option("--equilibrium", help="Draw the threshold in secret, against an attacker who adapts."),
    ] = False,
    caught: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="The time inside that being caught costs it; 1h if not given."),
    ] = None,
    config: Settings = None,
    log_format: flags.Format = None,
    tz: flags.Tz = None,
    year: flags.Year = None,
    columns: flags.Columns = None,
    seed: Seed = 0,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Learn when to respond, from alert logs and a false-alarm budget.

    Example: tocsin learn examples/watch/synthetic-auth.log --false-alarms 1/week -o policy.json
    """
    from tocsin.cli.output import emit, table
    from tocsin.core.config import load_config
    from tocsin.core.files import refuse_overwrite
    from tocsin.report.respond import summary
    from tocsin.report.respond.incidents import noisy_rows
    from tocsin.respond import Tuning, learn, read_incidents
    from tocsin.respond.evaluation.plain import plain_terms

    refuse_overwrite(output, [*logs, incidents, costs, tuning])
    windows = read_incidents(incidents, tz) if incidents else []
    tuned = Tuning(muted=list(mute or []), always=always or [])
    if tuning:
        tuned += load_config(tuning, Tuning)
    if state:
        from tocsin.respond.live import State

        with State(state) as corrections:
            windows, tuned = windows + corrections.labels(), tuned + corrections.tuning()
    policy = learn(
        logs,
        windows,
        false_alarms=false_alarms,
        costs=costs,
        per=per,
        site_per_file=site_per_file,
        model=model,
        ladder=None if ladder is None else [action.strip().lower() for action in ladder.split(",")],
        block_for=block_for,
        muted=tuned.muted,
        always=tuned.always,
        options=flags.read_options(log_format, tz, year, columns),
        settings=guard_settings(config),
        seed=seed,
        equilibrium=equilibrium,
        caught=caught,
    )
    policy.save(output)
    found = policy.model_dump(include={"per", "model", "ladder", "calibration", "baselines"})
    lines = [*summary.policy_lines(policy), *summary.suspected_lines(policy)]
    if policy.per == "site":
        lines += ["", table(*noisy_rows(policy.calibration.noisiest[:5])), ""]
    lines.append(f"Policy: {output}")
    if as_json:
        found["plain_terms"] = plain_terms(policy)
    if equilibrium:
        from tocsin.report.respond.adversary import adversary_line
        from tocsin.respond.adversary import best_attacker

        found["attacker"] = attacker = best_attacker(policy)
        lines.insert(-1, adversary_line(policy, attacker))
    emit({"policy": output, **found}, as_json, "\n".join(lines))
