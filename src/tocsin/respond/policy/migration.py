"""Policies of earlier formats."""

from os import PathLike
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.identify.encode import ANY_SERVICE


def policy_from_1(old: dict[str, Any], file: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Format 1 had one model for the site or one for sources. Each becomes the evidence of its scopes."""
    try:
        models = dict(old["models"])
        signatures, sources = models.pop("signatures", None), models.pop("sources", None)
        scopes = _sources(dict(sources)) if old["per"] == "source" else {"site": _site(signatures)}
        calibration = {**old["calibration"], "migrated": old["model"] == "signatures"}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise TocsinError(f"this policy of format 1 is damaged ({error!r}); learn it again", file) from error
    scopes = {name: {"evidence": evidence} for name, evidence in scopes.items()}
    return {**old, "calibration": calibration, "models": models, "scopes": scopes}


def _sources(model: dict[str, Any]) -> dict[str, Any]:
    def part(*keys: str) -> dict[str, Any]:
        return {key: model.pop(key) for key in keys if key in model}

    crowd, unusual = part("failing_addresses"), part("source_hours", "alerts")
    logins = part("failures", "trusted") | {"services": {ANY_SERVICE: model}}
    return {"source": {"logins": logins, "probes": {}, "unusual": unusual}, "addresses": {"crowd": crowd}}


def _site(model: dict[str, Any]) -> dict[str, Any]:
    hours, known = model["hours"], model["signatures"].items()
    signatures = {
        name: {"on": [0], "hours": [own["hours"]]}
        | {"after": own.get("partners", {}), "boost": own.get("boost", 0)}
        for name, own in known
    }
    return {
        "rarity": {"hours": hours, "entities": {"site": hours}, "signatures": signatures, "burst_gain": 1},
        "flood": {
            "ceilings": {
                name: {"volume": own.get("ceiling", (0, 0)), "hours": own["hours"]} for name, own in known
            }
        },
        "spread": {"hours": hours, "hosts": {name: own.get("hosts", []) for name, own in known}},
    }
