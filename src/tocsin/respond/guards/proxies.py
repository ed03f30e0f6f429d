"""Behind a declared proxy, the source is the last address in the forwarded-for chain that is not a proxy."""

import polars as pl

from tocsin.logs.normalise.addresses import canonical
from tocsin.respond.guards.settings import Ranges

LONGEST_CHAIN = 20


def _client(chain: str, proxies: Ranges) -> str | None:
    # Each proxy adds its own peer at the end. All before the last stranger is that stranger's word.
    for hop in chain.rsplit(",", LONGEST_CHAIN)[::-1]:
        if (address := canonical(hop)) is None or not proxies.find(address):
            return address
    return None


def clients(table: pl.DataFrame, proxies: Ranges) -> pl.Series:
    """For each event that came through a proxy, the client that it names. Null for the others."""
    peers = table["source"].filter(table["forwarded_for"].is_not_null()).drop_nulls().unique()
    through = table["source"].is_in([peer for peer in peers if proxies.find(peer)])
    chains = table["forwarded_for"].set(~through.fill_null(False), None)
    distinct = chains.drop_nulls().unique()
    named = pl.Series([_client(chain, proxies) for chain in distinct], dtype=pl.String)
    return chains.replace(distinct, named).alias("source")
