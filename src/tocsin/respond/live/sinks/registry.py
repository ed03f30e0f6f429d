"""Which sinks a watcher has. A new kind of sink is one module, and a line here."""

from collections.abc import Callable, Collection

from tocsin.core.errors import TocsinError
from tocsin.respond.live.config import WatchConfig
from tocsin.respond.live.record import BLOCK, NOTIFY, RATE_LIMIT
from tocsin.respond.live.sinks import firewall
from tocsin.respond.live.sinks.base import Sink
from tocsin.respond.live.sinks.deny_list import NginxDenyList
from tocsin.respond.live.sinks.fleet import Publisher
from tocsin.respond.live.sinks.local import Commands
from tocsin.respond.live.sinks.notify import Notifier
from tocsin.respond.live.sinks.webhook import WebhookSink


def notifiers(config: WatchConfig) -> list[Sink]:
    """These work in a dry run too."""
    found: list[Sink] = [Notifier(settings) for settings in config.notify]
    if len({sink.name for sink in found}) < len(found):
        raise TocsinError("two entries are alike; give each a `name` of its own", place="notify")
    return found


def enforcers(
    config: WatchConfig,
    actions: Collection[str],
    holding: Collection[str],
    watcher: str,
    now: Callable[[], float],
    speed: float = 1.0,
) -> list[Sink]:
    """The sinks of `--enforce`, for the policy's `actions`. `holding` names those that hold blocks already.

    Of the sinks that act, the first that wants a record gets it.
    """
    own = {*actions, *[BLOCK] * bool(config.fleet)} - {NOTIFY, *config.commands}
    if missing := own - {BLOCK, RATE_LIMIT}:
        raise TocsinError(
            f"the policy's action {min(missing)!r} has no entry under `commands` in the configuration"
        )
    commands = [Commands(config.commands, config.command_timeout, acts) for acts in (True, False)]
    sinks: list[Sink] = [sink for sink in commands if sink.commands]
    if config.deny_list:
        sinks.append(NginxDenyList(config.deny_list, config.proxy_networks, now))
    if own or firewall.NAME in holding:
        sinks.append(firewall.Firewall(config.nftables, watcher, now, speed))
    if config.webhook:
        sinks.append(WebhookSink(config.webhook))
    if config.fleet:
        sinks.append(Publisher(config.fleet, now))
    return sinks
