"""`tocsin watch`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json
from tocsin.cli.options import logs as flags
from tocsin.cli.options.respond import PolicyFile
from tocsin.core.errors import TocsinError


def command(
    policy: PolicyFile,
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="Files, quoted globs, - for standard input, journal:sshd, syslog://:5514 or https://HOST:9200/INDEX.",
        ),
    ],
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Protected ranges, notifications, the fleet and limits."),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="What survives a restart.  [default: $TOCSIN_STATE, else beside the policy; none for a replay]",
        ),
    ] = None,
    enforce: Annotated[bool, typer.Option("--enforce", help="Act. Without this it is a dry run.")] = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Read to the end on the log's clock, and exit.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Check the policy, configuration, logs and permissions, and exit.")
    ] = False,
    decisions: Annotated[
        Path | None, typer.Option(metavar="JSONL", help="Append decisions here, in place of printing them.")
    ] = None,
    adapt: Annotated[bool, typer.Option("--adapt", help="Keep learning on a sliding window.")] = False,
    from_end: Annotated[
        bool, typer.Option("--from-end", help="Pass over what a new log already holds.")
    ] = False,
    log_format: flags.Format = None,
    tz: flags.Tz = None,
    year: flags.Year = None,
    columns: flags.Columns = None,
    as_json: Json = False,
) -> None:
    """Follow logs and respond as the policy says. SIGHUP reloads the policy and the configuration.

    Example: tocsin watch policy.json examples/watch/synthetic-auth.log --replay
    """
    from tocsin.cli.output import emit, show_findings
    from tocsin.core.files import kind_of, refuse_overwrite
    from tocsin.logs.search import Server, is_search
    from tocsin.respond.live import service
    from tocsin.respond.live.inputs.named import is_glob, matches

    for address in filter(is_search, logs):
        Server(address)  # one with a password is refused before it can name a folder
    if kind_of(policy) == "network policy":
        from tocsin.cli.commands.twin import watch

        if check or adapt or state:
            raise TocsinError("a policy from `twin loop` takes no --check, --adapt or --state", policy)
        return watch(policy, [Path(name) for name in logs], config, enforce, replay, decisions)
    if state is None and not replay:
        state = service.default_state(policy, logs[0])
    own_files = [*logs, *(file for name in logs if is_glob(name) for file in matches(name))]
    refuse_overwrite(decisions, [policy, config, *own_files, *(state.glob("watch.sqlite*") if state else ())])
    options = flags.read_options(log_format, tz, year, columns)
    if check:
        from tocsin.respond.live.check import check as examine

        return show_findings(
            list(examine(policy, logs, state or Path(), config, enforce, decisions, options)), as_json
        )
    status = service.serve(
        policy,
        logs,
        printing=not (decisions or as_json),
        config=config,
        state=state,
        enforce=enforce,
        replay=replay,
        decisions=decisions,
        from_end=from_end,
        adapt=adapt,
        options=options,
    )
    return emit(status, True, "") if as_json else None
