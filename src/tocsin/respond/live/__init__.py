"""Running a policy live: following logs, acting safely, and surviving a restart."""

from tocsin.respond.live.config import WatchConfig
from tocsin.respond.live.record import Record
from tocsin.respond.live.sinks.base import Sink
from tocsin.respond.live.state.manage import State
from tocsin.respond.live.watcher import Watcher, watch

__all__ = ["Record", "Sink", "State", "WatchConfig", "Watcher", "watch"]
