"""Set up one server: find its logs, carry over fail2ban's settings, and show who would have been blocked."""

from tocsin.respond.setup.plan import Setup, plan_setup

__all__ = ["Setup", "plan_setup"]
