"""`tocsin rank`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json
from tocsin.cli.options import logs as flags


def command(
    logs: flags.Logs,
    output: Annotated[
        Path | None, typer.Option("-o", "--out", metavar="CSV", help="Write each alert, with its risk.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option("--policy", metavar="POLICY", help="Add what it learned, and its mutes.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, max=10**9, help="How many hosts and users to list.")] = 15,
    log_format: flags.Format = None,
    tz: flags.Tz = None,
    year: flags.Year = None,
    columns: flags.Columns = None,
    as_json: Json = False,
) -> None:
    """Give each alert a risk, and list the hosts and users to look at first. It needs no labels.

    Example: tocsin rank examples/watch/synthetic-auth.log -o ranked.csv
    """
    import polars as pl

    from tocsin.cli.output import emit, table
    from tocsin.core.files import refuse_overwrite
    from tocsin.core.tables import write_csv
    from tocsin.core.times import ISO_FORMAT
    from tocsin.respond import rank

    refuse_overwrite(output, [*logs, policy])
    ranking = rank(logs, policy, options=flags.read_options(log_format, tz, year, columns))
    as_text = pl.col("time").dt.to_string(ISO_FORMAT)
    first = ranking.entities.head(top).with_columns(as_text)
    lines = [table(first.columns, first.rows()) if len(first) else "The alerts name no host or user."]
    if output:
        write_csv(ranking.alerts.with_columns(as_text), output)
        lines.append(f"The risk of each of {len(ranking.alerts):,} alerts: {output}")
    emit(
        {"alerts": len(ranking.alerts), "table": output, "entities": first.to_dicts()},
        as_json,
        "\n\n".join(lines),
    )
