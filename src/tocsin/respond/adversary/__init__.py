"""An attacker who knows the policy, and the policy that leaves it least."""

from tocsin.respond.adversary.attacker import Adversary, AttackResult, best_attacker

__all__ = ["Adversary", "AttackResult", "best_attacker"]
