"""The public path of `write_replay`."""

from tocsin.report.netsim.replay import write_replay

__all__ = ["write_replay"]
