"""The engine's part of a watch state of format 1, which numbered its names and kept one table of sources."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tocsin.core.database import transaction
from tocsin.identify.evidence.base import SITE_KEY
from tocsin.identify.evidence.logins.kernel import TRUST_HALF_LIFE
from tocsin.identify.evidence.rarity.kernel import pair_key
from tocsin.identify.evidence.spread import FEW
from tocsin.identify.records import EVENT, Keys, Records
from tocsin.respond.engine import Engine
from tocsin.respond.ladder import belief_key
from tocsin.respond.live.state.store import Store, pack, unpack


def wrote(arrays: dict[str, Any]) -> bool:
    return "engine.levels" in arrays


def migrate(store: Store, engine: Engine, old: dict[str, Any], save: Callable[[Store, Engine], None]) -> None:
    """Bring a new engine to where the old one stood, and save it in the old one's place."""
    query = "SELECT text FROM name WHERE kind = ? || ' 1' ORDER BY number"
    signatures, hosts = (
        np.array(
            [*(engine.encoder.key(kind, text) for (text,) in store.db.execute(query, (kind,))), 0], np.uint64
        )
        for kind in ("signature", "host")
    )

    def events(rows: Records) -> Records:
        new = np.zeros(len(rows), EVENT)
        for name in ("time", "source", "count", "user", "severity", "outcome", "spoofable"):
            new[name] = rows[name]
        new["log_time"], new["signature"] = rows["shown"], signatures[rows["signature"]]
        new["host"] = hosts[rows["host"].clip(max=len(hosts) - 1)]
        return new

    engine.intake.clock.state.update(clock=old["clock.clock"], held=events(old["clock.held"]))
    terms: dict[str, Any] = {name: term.state for name, term in engine.detector.terms.items()}
    if "scorer.head" in old:
        _sources(store, engine, terms, old["scorer.head"][0])
    else:
        _beliefs(engine, 0, [SITE_KEY], old["ladder.keys"][:1])
    if "scorer.signatures" in old and "site.rarity" in terms:
        _signatures(
            terms, old["scorer.signatures"][: len(signatures) - 1], old["scorer.site"][0], signatures, hosts
        )
    with transaction(store.db):
        for id, data in store.db.execute("SELECT id, arrays FROM recent").fetchall():
            converted = pack({"events": events(unpack(data)["events"])})
            store.db.execute("UPDATE recent SET arrays = ? WHERE id = ?", (converted, id))
        store.db.execute("DELETE FROM keyed")
        store.db.execute("DELETE FROM name WHERE kind LIKE '% 1'")
        save(store, engine)


def _beliefs(engine: Engine, scope: int, entities: Any, rows: Records) -> None:
    same = {name: rows[name] for name in ("level", "time", "alarmed", "doubted", "used")}
    keys = belief_key(scope, np.asarray(entities, np.uint64))
    engine.decider.ladder.beliefs.put(keys, rows["time"], unspoofable=rows["solid"], scope=scope, **same)


def _sources(store: Store, engine: Engine, terms: dict[str, Any], head: Any) -> None:
    saved = [unpack(data) for (data,) in store.db.execute("SELECT arrays FROM keyed ORDER BY id")]
    sources, beliefs = (np.zeros(head["used"], saved[0][name].dtype) for name in ("sources", "keys"))
    for rows in saved:
        sources.put(rows["slots"], rows["sources"])
        beliefs.put(rows["slots"], rows["keys"])
    _beliefs(engine, 1, [SITE_KEY], beliefs[:1])
    sources, keys = sources[1:], sources["source"][1:]
    _beliefs(engine, 0, keys, beliefs[1:])
    same = ("failed_at", "trusted_at", "trust", "user", "run", "deferred", "failures", "failed_user")
    worth = sources["last"] + TRUST_HALF_LIFE * sources["trust"].sum(axis=1)
    terms["source.logins"]["sources"].put(
        keys, worth, refund=sources["owed"], **{n: sources[n] for n in same}
    )
    odd, failing = sources[sources["odd"] > 0], sources[sources["failures"] > 0]
    terms["source.unusual"]["sources"].put(
        odd["source"], odd["last"], since=odd["odd_since"], count=odd["odd"]
    )
    terms["addresses.crowd"]["failing"].put(
        failing["source"], failing["last"], failed_at=failing["failed_at"]
    )
    terms["addresses.crowd"]["crowd"][0] = head["failing"], head["failing_at"], head["most_failing"]


def _signatures(terms: dict[str, Any], table: Records, site: Any, signatures: Keys, hosts: Keys) -> None:
    """What the stream had added to the policy's model."""
    rarity, flood, spread = (terms[f"site.{kind}"] for kind in ("rarity", "flood", "spread"))
    rows, keys = table[table["hours"] > 0], signatures[: len(table)][table["hours"] > 0]
    hours, pairs = {"hours": rows["hours"], "at": site["hours"]}, pair_key(SITE_KEY, keys)
    rarity["scope"][["hours", "last"]] = site["hours"], site["last"]
    rarity["signatures"].put(keys, rows["last"], entities=1, **hours)
    rarity["pairs"].put(pairs, rows["last"], last=rows["last"], credited=rows["credited"], **hours)
    own, place = np.nonzero(rows["partner"])
    partners = pair_key(signatures[rows["partner"][own, place] - 1], keys[own])
    rarity["partners"].put(partners, site["last"], together=rows["together"][own, place])
    flood["stream"]["settled"] = (
        site["last"] + 3600 * (48 - site["hours"] + site["learned"]) if site["last"] else 0
    )
    flood["ceilings"].put(keys, rows["last"], ceiling=rows["ceiling"])
    flood["volumes"].put(pairs, rows["last"], last=rows["last"], volume=rows["volume"])
    reached = [hosts[:-1][np.flatnonzero(row[: len(hosts) - 1])][:FEW] for row in rows["hosts"]]
    padded = np.reshape([np.pad(own, (0, FEW - len(own))) for own in reached], (-1, FEW))
    spread["clock"][:2] = site["hours"], site["last"]
    spread["reach"].put(keys, rows["last"], count=[len(own) for own in reached], hosts=padded)
