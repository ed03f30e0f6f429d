"""Web requests as numbers: what was asked for, how the server answered, and what the pair is worth as evidence."""

import zlib
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tocsin.core.config.documents import read_config
from tocsin.identify.records import Records


class Asked(IntEnum):
    """An event's `request`, which is 0 for any other event. `probes.yaml` has the paths."""

    PAGE, ASSET, LINKED, CRAWLED, SCRIPT, PANEL, EXPLOIT = range(1, 8)
    FORM, FORM_POST, API_LOGIN, PAYLOAD, PROXY, NOT_HTTP = range(8, 14)


class Answer(IntEnum):
    """An event's `answer`. OTHER holds the server's own errors, rate limits and time-outs."""

    OTHER, SERVED, REDIRECTED, MALFORMED, UNAUTHORISED, FORBIDDEN, MISSING = range(7)


_STATUSES = {
    Answer.SERVED: [*range(200, 300), 304],
    Answer.REDIRECTED: [301, 302, 303, 307, 308],
    Answer.MALFORMED: [400],
    Answer.UNAUTHORISED: [401],
    Answer.FORBIDDEN: [403],
    Answer.MISSING: [404, 405, 410, 444],
}
_ANSWERS = np.zeros(1000, np.uint8)
for _answer, _codes in _STATUSES.items():
    _ANSWERS[_codes] = _answer

# `first` is the evidence of a path that the source has not asked for lately, and `again` that of a repeat.
# Ordinary use of the site makes up for evidence that is not `firm`. It is these requests that `earn` that.
WORTH = np.zeros(
    (len(Asked) + 1, len(Answer)), [("first", "f8"), ("again", "f8"), ("firm", "?"), ("earns", "?")]
)
_REFUSED = [Answer.FORBIDDEN, Answer.MISSING]
_ANY = list(Answer)[1:]
# They are stated, not learned, and set against the built-in threshold of 5: 2.6 blocks at the second request, 1.8 at
# the third, 1.3 at the fourth, 1.05 at the fifth. A later row overrides an earlier one.
for _asked, _answers, _first, _again, _firm in (
    (Asked.PAGE, _REFUSED, 0.52, 0, False),
    (Asked.CRAWLED, _REFUSED, 0.13, 0, False),
    (Asked.SCRIPT, _REFUSED, 1.3, 0, False),
    (Asked.PANEL, [Answer.FORBIDDEN], 1.8, 0, False),
    (Asked.PANEL, [Answer.MALFORMED, Answer.MISSING], 1.8, 0, True),
    (Asked.EXPLOIT, _ANY, 2.6, 2.6, True),
    (Asked.EXPLOIT, [Answer.SERVED, Answer.UNAUTHORISED], 1.3, 1.3, False),  # some sites answer anything so
    (Asked.FORM, [Answer.MISSING], 1.8, 0.9, False),
    (Asked.FORM_POST, [Answer.SERVED, Answer.UNAUTHORISED, Answer.FORBIDDEN], 1.05, 1.05, False),
    (Asked.FORM_POST, [Answer.REDIRECTED], 0.35, 0.35, False),  # most often a login
    (Asked.FORM_POST, [Answer.MISSING], 1.8, 1.8, False),
    (Asked.API_LOGIN, [Answer.UNAUTHORISED, Answer.FORBIDDEN], 1.05, 1.05, False),
    (Asked.PAYLOAD, _ANY, 1.3, 1.3, False),
    (Asked.PAYLOAD, _REFUSED, 2.6, 2.6, True),
    (Asked.PROXY, _ANY, 1.8, 1.8, True),
    (Asked.NOT_HTTP, _ANY, 1.3, 1.3, False),
):
    WORTH[_asked, _answers] = _first, _again, _firm, False
WORTH["earns"][[*range(Asked.PAGE, Asked.EXPLOIT), Asked.API_LOGIN], Answer.SERVED] = True
CLIENTS = 64  # that `client` tells apart


@cache
def _known() -> dict[str, str]:
    lists: Any = read_config(Path(__file__).with_name("probes.yaml"))
    return {name: "|".join(f"(?:{entry})" for entry in entries) for name, entries in lists.items()}


@cache
def _path_kind() -> pl.Expr:
    order = {
        "exploits": Asked.EXPLOIT,
        "assets": Asked.ASSET,
        "login_apis": Asked.API_LOGIN,
        "forms": Asked.FORM,
        "panels": Asked.PANEL,
        "scripts": Asked.SCRIPT,
    }
    tests = (pl.when(pl.first().str.contains(_known()[name])).then(int(kind)) for name, kind in order.items())
    return pl.coalesce(*tests, int(Asked.PAGE))


def _paths(targets: pl.Series) -> tuple[Any, Any]:
    """The CRC-32 of each path, and what it asks for."""
    paths = targets.str.split_exact("?", 0).struct[0].fill_null("")
    distinct = paths.unique()
    places = paths.cast(pl.Enum(distinct)).to_physical().to_numpy()
    plain = distinct.str.to_lowercase().str.replace_many(["%2e", "%2f", "%5c"], [".", "/", "/"])
    plain = plain.str.replace_all("//+", "/")
    keys = np.array([zlib.crc32(path) for path in plain.cast(pl.Binary).to_list()], np.uint32)
    return keys[places], plain.to_frame().select(_path_kind()).to_series().to_numpy()[places]


def encode_requests(table: pl.DataFrame, events: Records) -> None:
    """Write the `path`, `request`, `answer` and `client` of the events that are answered web requests."""
    web = table["status"].is_not_null() & table["service"].eq_missing("web")
    if not web.any():
        return
    table, rows = (table, slice(None)) if web.all() else (table.filter(web), web.to_numpy())
    keys, by_path = _paths(table["path"])
    answers = _ANSWERS.take(table["status"].to_numpy(), mode="clip")
    kind, target, method, referrer = (pl.col(name) for name in ("kind", "path", "method", "referrer"))
    # Each text is searched only in the few rows where it matters.
    refused = pl.col("answer") >= Answer.FORBIDDEN
    stray, form = refused & (kind == Asked.PAGE), pl.when(kind == Asked.FORM)
    agent = pl.when(refused & kind.is_in([Asked.PAGE, Asked.SCRIPT])).then("user_agent")
    at_work = pl.any_horizontal(
        form.then(text).str.contains(_known()["logged_in"]) for text in (target, referrer)
    )
    # Some clients name the host in every request, as a proxy's do. Their links show that it is this site.
    origin = pl.when(target.str.starts_with("http")).then(target).str.extract("^(https?://[^/]*)")
    elsewhere = origin.is_not_null() & ~referrer.str.starts_with(origin).fill_null(False)
    tests = {
        Asked.ASSET: target.is_null() | (method == "PRI"),  # a connection that was opened in advance
        Asked.NOT_HTTP: method.is_null(),
        Asked.PROXY: (method == "CONNECT") | elsewhere,
        Asked.PAYLOAD: (kind != Asked.EXPLOIT) & target.str.contains(f"(?i-u){_known()['payloads']}"),
        Asked.PAGE: at_work | ((kind == Asked.API_LOGIN) & (method != "POST")),
        Asked.FORM_POST: (kind == Asked.FORM) & (method == "POST"),
        Asked.LINKED: stray & (referrer.is_not_null() | ~method.is_in(["GET", "HEAD", "POST"])),
        Asked.CRAWLED: agent.str.contains(f"(?i-u){_known()['crawlers']}"),
    }
    client = sum(pl.col(name).hash(n) % CLIENTS for n, name in enumerate(("user_agent", "forwarded_for")))
    found = table.with_columns(kind=by_path, answer=answers).select(
        request=pl.coalesce(*(pl.when(test).then(int(asked)) for asked, test in tests.items()), kind),
        client=client % CLIENTS,
    )
    events["path"][rows], events["answer"][rows] = keys, answers
    events["request"][rows], events["client"][rows] = found["request"].to_numpy(), found["client"].to_numpy()


def worth(events: Records) -> Records:
    """Each event's row of `WORTH`."""
    rows: Records = WORTH.reshape(-1).take(events["request"].astype(np.intp) * len(Answer) + events["answer"])
    return rows
