"""What a policy per source does, in plain terms. Each figure comes from running its evidence on a new address."""

from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from tocsin.identify.encode import ANY_SERVICE, WEB, WEB_LOGINS
from tocsin.respond.engine import Engine
from tocsin.respond.policy.model import Policy

MOST = 200
_START = datetime(2200, 1, 1, tzinfo=UTC)  # all trust has faded by then
_ADDRESS = "198.51.100.1"
_FAILURE = {"outcome": "failure", "user": "someone"}
_GET = {"service": WEB, "method": "GET", "status": 404}
_REQUESTS = {
    "exploit paths": _GET | {"path": "/a{}/.env"},
    "probes for known software": _GET | {"path": "/a{}/phpmyadmin/"},
    "posts to a login page": _GET | {"method": "POST", "status": 200, "path": "/a{}/wp-login.php"},
    "missing pages in a row": _GET | {"path": "/a{}"},
}


def _needed(policy: Policy, fields: dict[str, Any], rung: int) -> int | None:
    """How many such events, two seconds apart, reach this rung."""
    times = [_START + timedelta(seconds=2 * n) for n in range(MOST)]
    columns = {
        name: [v.format(n) for n in range(MOST)] if name == "path" else v for name, v in fields.items()
    }
    engine = Engine(policy)
    engine.decider.guard = None
    found = engine.step(
        pl.DataFrame({"time": times, "signature": "a", "source": _ADDRESS, **columns}), vouched=True
    )
    return next((round(d.seconds - _START.timestamp()) // 2 + 1 for d in found if d.rung == rung), None)


def plain_terms(policy: Policy, rung: int | None = None) -> dict[str, dict[str, int | None]]:
    """For each service, how many events of each kind reach a rung, by default the top one. None is more than `MOST`."""
    if "source" not in policy.scopes:
        return {}
    logins: Any = policy.scopes["source"].evidence["logins"]
    named = [name for name in logins.services if name not in (ANY_SERVICE, WEB_LOGINS)]
    kinds = {name or "unnamed": {"failed logins": _FAILURE | {"service": name or None}} for name in named}
    kinds[WEB] = _REQUESTS | {"failed logins": _FAILURE | _GET | {"status": 401, "path": "/"}}
    kinds["other services"] = {"failed logins": _FAILURE | {"service": "any other"}}
    rung = rung or len(policy.ladder)
    return {
        name: {kind: _needed(policy, own, rung) for kind, own in each.items()} for name, each in kinds.items()
    }
