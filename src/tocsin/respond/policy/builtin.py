"""The policy per source that needs no logs: each kind of evidence with its prior, and a stated threshold."""

from os import PathLike, fspath
from pathlib import Path

from tocsin.core.units import HOUR
from tocsin.identify.encode import ANY_SERVICE
from tocsin.identify.evidence import KINDS
from tocsin.identify.evidence.logins import BUILT_IN_LEVEL
from tocsin.respond.learning.goal import DEFAULT_ONSET
from tocsin.respond.policy.model import Calibration, Models, Policy, Rate, Rung, Watched, load_policy
from tocsin.respond.rules import FAIL2BAN_FAILURES, belief_rule
from tocsin.respond.scope import SCOPES

BUILTIN = "builtin"


def builtin_policy() -> Policy:
    """Its rate of false alarms is the default budget: an aim for `--adapt`, and no measurement."""
    evidence = {kind: KINDS[kind].Model() for kind in SCOPES["source"].evidence}
    scopes = {"source": Watched(evidence=evidence, gains={ANY_SERVICE: 1.0})}
    threshold = BUILT_IN_LEVEL + belief_rule(scopes).filter(DEFAULT_ONSET).prior
    aim = Rate(per_week=1, low=0, high=1, replayed=0, extrapolated=True)
    return Policy(
        per="source",
        model="sources",
        ladder=[Rung(action="block", log_odds=threshold, false_alarms=aim)],
        block_seconds=4 * HOUR,
        onset=DEFAULT_ONSET,
        calibration=Calibration(
            budget_per_week=1,
            quiet_weeks=0,
            learned_from=[],
            intrusions=0,
            labels_used="no intrusions were labelled",
            count_method="mixture",
            suspected=[],
        ),
        baselines={"fail2ban": FAIL2BAN_FAILURES},
        stopping=None,
        models=Models(),
        scopes=scopes,
    )


def policy_named(policy: Policy | str | PathLike[str]) -> Policy:
    """A policy, the one in a file, or for the name `builtin`, the one that needs no file."""
    if isinstance(policy, Policy):
        return policy
    return (
        builtin_policy() if fspath(policy) == BUILTIN and not Path(policy).is_file() else load_policy(policy)
    )
