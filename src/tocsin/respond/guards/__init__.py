"""Who is never blocked, who is blocked for longer, and who with their neighbours. The same in backtest and watch."""

from tocsin.respond.guards.guard import Guard
from tocsin.respond.guards.settings import GuardSettings

__all__ = ["Guard", "GuardSettings"]
