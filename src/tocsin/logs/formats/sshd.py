"""The messages of OpenSSH's server: who they name, and which of them count as a failed attempt.

A client chooses its user name, version string, certificate id and parting words, and can put addresses and
whole messages in them. So each pattern is anchored at the start, and reads the address either before any
such text or from the very end of the message.
"""

import re
from typing import Any

import numpy as np
import polars as pl

from tocsin.core.arrays import Ints
from tocsin.logs.parser import LineFormat

PROGRAM = r"sshd(?:-session|-auth)?(?:\.pam|\.krb5)?"
CONNECTION_LINES = 2000  # a connection is forgotten when this many attempts' lines have passed since its last
# sshd cuts a message at 500 characters, so the end of a longer one may be the client's text.
_MAY_BE_CUT = 480

_ADDRESS = r"(?P<source>[0-9A-Fa-f:.]{3,})(?:%[\w.]+)?"
_USER = r"(?P<invalid>(?:invalid|illegal) user )?(?P<user>.*)"
_LAST = r"(?P<source>[^ ]+)"
_PORT = r" port [0-9]+"
_KEYS = "publickey|hostbased|gssapi-with-mic|gssapi-keyex"
_SECRETS = "password|keyboard-interactive(?:/[a-z]+)?|none"
_ENDED = "Connection closed by|Connection reset by|Disconnected from"
_ADDRESS_LAST = (
    rf"(?P<kind>(?:Failed|Accepted|Partial) (?:{_SECRETS})|maximum authentication attempts exceeded)"
    rf" for {_USER} from {_LAST}{_PORT}(?: ssh2?)?",
    rf"(?P<kind>Invalid user|Illegal user) (?P<user>.*) from {_LAST}(?:{_PORT})?",
    rf"(?P<kind>(?:{_ENDED}) (?:invalid |authenticating )?user) (?P<user>.*) {_LAST}{_PORT}",
    rf"(?P<kind>PAM: (?:Authentication failure|User not known))[a-z ]*? for {_USER} from {_LAST}",
    r"(?P<kind>Bad protocol version identification|Magic value check failed|refused connect) "
    rf"(?:.* )?(?:from |\()(?P<source>[^ ()]+)(?:\)|{_PORT})?",
)
# Here the client's text may follow the address. sshd ends a user name at a colon, so the first colon is ours.
_ADDRESS_FIRST = (
    rf"(?P<kind>(?:Failed|Accepted|Partial) (?:{_KEYS})) for (?P<invalid>invalid user )?(?P<user>[^:]*)"
    rf" from {_LAST}{_PORT}(?: ssh2?)?(?:: |$)",
    rf"(?P<kind>Disconnecting (?:invalid|authenticating) user) (?P<user>[^:]*) {_LAST}{_PORT}: ",
    rf"(?P<kind>Received disconnect) from {_LAST}(?:{_PORT}:|: )[0-9]+:",
    r"(?P<kind>pam_[a-z]+\(sshd:auth\):|PAM [0-9]+ more) authentication failures?; logname=[^ ]* uid=[0-9]+ "
    r"euid=[0-9]+ tty=[^ ]* ruser=[^ ]* rhost=(?P<source>[^ ]+)(?: +user=(?P<user>.*))?",
    rf"(?P<kind>User) (?P<user>[^ ]+) from {_LAST} not allowed because ",
    rf"(?P<kind>{_ENDED}|Connection from|Unable to negotiate|Did not receive identification string"
    r"|Timeout before authentication|banner exchange|ssh_dispatch_run_fatal|ROOT LOGIN REFUSED"
    r"|drop connection|srclimit_penalise|Address|reverse mapping checking getaddrinfo)"
    r"(?:: Connection from|:| with| from| FROM| for| for connection from| #[0-9]+ from| for [^ ]+)?"
    rf" \[?{_ADDRESS}(?:[] /,]|$)",
)
_NAMES = {
    "Invalid user": "Login attempt by invalid user",
    "Illegal user": "Login attempt by invalid user",
    "User": "Access rules refuse invalid user",
    "Connection closed by": "Connection closed",
    "Connection reset by": "Connection reset",
    "Connection from": "Connection opened",
    "Disconnected from": "Disconnected",
    "maximum authentication attempts exceeded": "Maximum authentication attempts exceeded",
    "refused connect": "Connection refused by TCP wrappers",
    "banner exchange": "Bad banner exchange",
    "ssh_dispatch_run_fatal": "Protocol error",
    "drop connection": "Connection dropped",
    "srclimit_penalise": "Source penalised",
    "Address": "Reverse lookup mismatch",
    "reverse mapping checking getaddrinfo": "Reverse lookup mismatch",
}
# The lines that show a bad attempt. Each sort is written at most once for an attempt, and any may be missing.
_WITNESSES = (
    "^Failed (?:password|keyboard-interactive)",
    "^PAM: ",
    "^(?:Login attempt by|Access rules refuse) ",
    "^Maximum ",
    "^(?:Connection|Disconnect).* (?:invalid|authenticating) user$",
)

_MESSAGE = pl.col("message")


def _unwrap(rows: pl.DataFrame) -> pl.DataFrame:
    """Take off what sshd puts around a message."""
    text = pl.col("text")
    bare = text.str.strip_chars().str.strip_prefix("error: ").str.strip_prefix("fatal: ")
    return rows.with_columns(
        message=bare.str.strip_suffix(" [preauth]"), whole=text.str.len_bytes() < _MAY_BE_CUT
    )


def _matchers() -> tuple[list[pl.Expr], list[pl.Expr]]:
    """Give the expressions that try each pattern, and those that gather the parts of the first that fits."""
    patterns = [f"^{pattern}$" for pattern in _ADDRESS_LAST] + [f"^{pattern}" for pattern in _ADDRESS_FIRST]
    # Should a user name hold a colon after all, two addresses look alike, and neither is believed.
    twice = _MESSAGE.str.contains(f"^(?:Failed|Disconnecting) .*{_PORT}(?: ssh2)?: .*{_PORT}")
    texts: list[pl.Expr] = [pl.when("whole").then(_MESSAGE)] * len(_ADDRESS_LAST)
    texts += [pl.when(~twice).then(_MESSAGE)] * 2
    texts += [_MESSAGE] * (len(patterns) - len(texts))
    tries = [
        text.str.extract_groups(p).alias(str(n))
        for n, (text, p) in enumerate(zip(texts, patterns, strict=True))
    ]
    parts = [
        pl.coalesce(
            pl.col(str(n)).struct.field(part) for n, p in enumerate(patterns) if f"<{part}>" in p
        ).alias(part)
        for part in ("kind", "invalid", "user", "source")
    ]
    return tries, parts


_TRIES, _PARTS = _matchers()


def _describe(kinds: pl.DataFrame) -> pl.DataFrame:
    """Give each kind of message its signature, and say which witness it is, if any."""
    kind, signature = pl.col("kind"), pl.col("signature")
    pam = pl.when(kind.str.contains("^(?:pam_|PAM [0-9])")).then(pl.lit("PAM authentication failure"))
    suffix = pl.when(pl.col("invalid")).then(pl.lit(" for invalid user")).otherwise(pl.lit(""))
    witness = pl.coalesce(pl.when(signature.str.contains(p)).then(n) for n, p in enumerate(_WITNESSES))
    return kinds.with_columns(signature=pl.coalesce(pam, kind.replace(_NAMES)) + suffix).with_columns(
        witness=witness
    )


def _new_failures(lines: pl.DataFrame, state: dict[str, Any]) -> Ints:
    """Count the failures that each line adds: a connection has as many as its most frequent witness shows."""
    # Each remembered connection comes first, as one row that holds its tallies so far.
    known: dict[str, list[int]] = state.get("connections", {})
    past = np.array(list(known.values()), np.int64).reshape(-1, 1 + len(_WITNESSES))
    seen = state.get("seen", 0)
    keys = pl.concat([pl.Series(list(known), dtype=pl.String), lines["connection"]])
    places = np.concatenate((past[:, 0], seen + np.arange(lines.height)))
    tallies = np.concatenate((past[:, 1:], np.zeros((lines.height, len(_WITNESSES)), np.int64)))
    tallies[len(past) + np.arange(lines.height), lines["witness"].to_numpy()] = lines["count"].to_numpy()

    order = np.argsort(keys.hash().to_numpy(), kind="stable")
    keys, places, tallies = keys.gather(order), places[order], tallies[order]
    first = keys.ne_missing(keys.shift()).to_numpy() | (np.diff(places, prepend=0) > CONNECTION_LINES)
    totals = tallies.cumsum(axis=0)
    totals -= (totals - tallies)[first][first.cumsum() - 1]
    most = totals.max(axis=1)
    added: Ints = np.empty_like(most)
    added[order] = np.where(first, most, np.diff(most, prepend=0))

    state["seen"] = seen = seen + lines.height
    recent = np.flatnonzero(np.append(first[1:], True) & (places >= seen - CONNECTION_LINES))
    remembered = np.column_stack((places[recent], totals[recent])).tolist()
    state["connections"] = dict(zip(keys.gather(recent).to_list(), remembered, strict=True))
    return added[len(past) :]


def _read(rows: pl.DataFrame, state: dict[str, Any]) -> pl.DataFrame:
    rows = _unwrap(rows).with_columns(_TRIES).select("line", "host", "pid", "count", "message", *_PARTS)
    rows = rows.filter(pl.col("kind").is_not_null()).with_columns(pl.col("invalid").is_not_null())
    kinds = _describe(rows.select("kind", "invalid").unique())
    rows = rows.join(kinds, ["kind", "invalid"], maintain_order="left")
    added = np.zeros(rows.height, np.int64)
    if (witnesses := rows["witness"].is_not_null()).any():
        # Without a process id, the client's port tells its connections apart.
        port = pl.when(pl.col("pid").is_null()).then(_MESSAGE).str.extract(r".* port ([0-9]+)")
        key = pl.concat_str("host", "pid", port, "source", separator=" ", ignore_nulls=True)
        lines = rows.filter(witnesses).select("witness", "count", connection=key)
        added[witnesses.to_numpy()] = _new_failures(lines, state)
    failed = pl.col("added") > 0
    accepted = pl.when(pl.col("kind").str.starts_with("Accepted ")).then(pl.lit("success"))
    return rows.with_columns(added=added).select(
        "line",
        "source",
        "user",
        service=pl.lit("sshd"),
        signature="sshd: " + pl.col("signature"),
        count=pl.when(failed).then("added").otherwise("count"),
        outcome=pl.when(failed).then(pl.lit("failure")).otherwise(accepted),
    )


_ANY = re.sub(r"\(\?P<[a-z]+>", "(?:", "|".join((*_ADDRESS_LAST, *_ADDRESS_FIRST)))
SSHD = LineFormat("sshd", "sshd", _read, f"^(?:error: |fatal: )?(?:{_ANY})", None, PROGRAM)
