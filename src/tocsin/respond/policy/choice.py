"""Which of several policies was most likely meant for a log."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.identify.encode import WEB
from tocsin.logs import stream_events
from tocsin.respond.policy.builtin import BUILTIN
from tocsin.respond.policy.model import load_policy

COMMONEST = 100


def suited_policies(log: Path, policies: Iterable[Path]) -> list[Path]:
    """Those per source, and `builtin`, if the log starts with logins and requests; else those for a site.

    The policy that knows most of the log's commonest signatures comes first. One that cannot be read is left out.
    """
    events = next((batch for batch in stream_events([log]) if len(batch)), None)
    if events is None:
        raise TocsinError("there are no alerts in it", log)
    # Most of a daemon's lines have no outcome. Unlike alerts, they have no severity either.
    daemon = pl.col("outcome").is_not_null().any().over("service") | pl.col("service").eq_missing(WEB)
    visits = daemon & pl.col("source").is_not_null() & pl.col("severity").is_null()
    per = "source" if events.select(visits.mean()).item() > 0.5 else "site"
    signatures = events["signature"].drop_nulls().value_counts(sort=True)["signature"].head(COMMONEST)
    known = {}
    for path in policies:
        try:
            policy = load_policy(path)
        except TocsinError:
            continue
        if policy.per == per:
            text = policy.model_dump_json()
            known[path] = sum(signature in text for signature in signatures)
    return sorted(known, key=lambda path: -known[path]) + [Path(BUILTIN)] * (per == "source")
