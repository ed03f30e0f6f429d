"""The rules that the engine can run: a policy's own, and the baselines beside it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tocsin.core.config import Config
from tocsin.core.units import DAY, HOUR, MINUTE, WEEK
from tocsin.identify import baselines
from tocsin.identify.baselines import SlidingWindow
from tocsin.identify.counts import CountModel
from tocsin.identify.evidence import KINDS, Entities
from tocsin.identify.evidence.step_counts import StepCounts, drift_of
from tocsin.identify.records import FAILURE, STEP, Records
from tocsin.respond.detector import DetectionRule, Maker
from tocsin.respond.ladder import Mode
from tocsin.respond.policy.model import Models, Watched
from tocsin.respond.scope import SCOPES, described

Scopes = Mapping[str, Watched]

FAIL2BAN_FAILURES, FAIL2BAN_WINDOW = 5, 10 * MINUTE
SPLUNK_TACTICS = 3


def belief_rule(scopes: Scopes) -> DetectionRule:
    """A belief about each entity of these scopes."""
    terms: dict[str, dict[str, Maker]] = {
        name: {kind: partial(KINDS[kind], model) for kind, model in watched.evidence.items()}
        for name, watched in scopes.items()
    }
    first = next(iter(scopes))
    shifts = {name: watched.shift for name, watched in scopes.items()}
    extra = {name: watched.extra_drift for name, watched in scopes.items()}
    drift = SCOPES[first].drift * STEP / HOUR
    return DetectionRule(
        f"belief on {described(scopes)}",
        terms,
        Mode.BELIEF,
        drift,
        shifts,
        extra,
        fitted=True,
        gains=scopes[first].gains,
    )


def _simple(text: str, scopes: list[str], make: Maker, **settings: Any) -> DetectionRule:
    return DetectionRule(text, {scope: {"statistic": make} for scope in scopes}, **settings)


def _failures(events: Records) -> Any:
    return events["count"] * (events["outcome"] == FAILURE)


def _source_baselines(scopes: Scopes) -> dict[str, DetectionRule]:
    logins: Any = scopes["source"].evidence.get("logins")
    failing = bool(logins and logins.failures)
    counted = partial(SlidingWindow, FAIL2BAN_WINDOW, _failures if failing else baselines.alerts)
    what = "failures" if failing else "alerts"
    return {
        "count": _simple(f"{what} from a source in 10 min", ["source"], counted, heavy=not failing),
        "fail2ban": _simple(
            "fail2ban's default: 5 failures in 10 min",
            ["source"],
            partial(SlidingWindow, FAIL2BAN_WINDOW, _failures),
            hold=FAIL2BAN_WINDOW,
            fixed=FAIL2BAN_FAILURES,
        ),
    }


def _site_baselines(scopes: Scopes, models: Models) -> dict[str, DetectionRule]:
    def rarity(entities: Entities) -> SlidingWindow:
        model: Any = scopes["site"].evidence["rarity"]
        return SlidingWindow(MINUTE, baselines.rarity(model, entities), entities, distinct=True)

    def distinct(span: float) -> Maker:
        return lambda entities: SlidingWindow(span, baselines.ones, entities, distinct=True)

    site = ["site"]
    found = {
        "count": _simple(
            "alerts in 60 s", site, partial(SlidingWindow, MINUTE, baselines.alerts), heavy=True
        ),
        "distinct-signatures": _simple("distinct signatures in 60 s", site, distinct(MINUTE)),
        "rarity": _simple("summed signature rarity in 60 s", site, rarity, fitted=True),
    }
    if allowance := models.cusum_allowance:
        counts = partial(baselines.Counts, Config())
        found["cusum"] = _simple(
            "CUSUM on counts", site, counts, mode=Mode.CUSUM, drift=allowance, heavy=True
        )
    if models.counts:
        model = CountModel.from_dict(models.counts)
        settings = {"mode": Mode.BELIEF, "drift": drift_of(model), "heavy": True}
        found["count-model"] = _simple(
            "Hammar and Stadler's count model", site, partial(StepCounts, model), **settings
        )
    if entities := [name for name in ("host", "user") if name in scopes]:
        risk = partial(SlidingWindow, DAY, baselines.severity_scores)
        found["risk-score"] = _simple("summed severity of a host or user in 24 h", entities, risk, heavy=True)
        tactics = partial(baselines.Tactics, WEEK, SPLUNK_TACTICS)
        found["tactics"] = _simple("3 tactics and many rules on a host or user in 7 days", entities, tactics)
    if "host" in scopes:
        found["host-signatures"] = _simple(
            "distinct signatures on a host in an hour", ["host"], distinct(HOUR)
        )
    return found


def rules(scopes: Scopes, models: Models, own: str) -> dict[str, DetectionRule]:
    """Every rule that these models can serve, by name. `own` is the policy's."""
    found = {"sources" if "source" in scopes else "signatures": belief_rule(scopes)}
    found |= _source_baselines(scopes) if "source" in scopes else {}
    found |= _site_baselines(scopes, models) if "site" in scopes else {}
    secret = ", at a secret threshold" * bool(models.lottery)
    found[own] = replace(found[own], text=found[own].text + secret, draws=models.lottery, explains=True)
    return found
