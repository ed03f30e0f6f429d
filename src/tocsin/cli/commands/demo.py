"""`tocsin demo`."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Seed


def command(
    out: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="Where to write.")] = Path(
        "tocsin-demo"
    ),
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a policy from a synthetic fortnight of alerts, backtest it, and write a report.

    Example: tocsin demo --out tocsin-demo
    """
    from tocsin.cli.output import emit, table
    from tocsin.core.files import filling
    from tocsin.report.backtest import backtest_page
    from tocsin.report.respond import summary
    from tocsin.respond.synthetic.demo import NOTICE, demo

    with filling(out, ["policy.json", "report.html"], sign="synthetic-incidents.csv"):
        result = demo(out, seed)
        report = backtest_page(result, "Backtest on synthetic logs", NOTICE).write(out / "report.html")
    lines = [NOTICE, "", *summary.policy_lines(result.policy)[:2], "", table(*summary.rule_rows(result)), ""]
    lines += [summary.verdict(result)[0], f"Policy: {out / 'policy.json'}", f"Report: {report}"]
    found = {"report": report, "policy": out / "policy.json", "score": result.ours.score, "synthetic": True}
    emit(found, as_json, "\n".join(lines))
