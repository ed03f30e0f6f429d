"""What every sink does. A sink knows its own medium, and nothing of cursors, guards, retries or threads."""

from collections.abc import Sequence

from tocsin.respond.live.record import InForce, Record


class Sink:
    """Takes records. Its methods run one at a time, away from the engine, so they may be slow.

    A sink that `acts` carries a record out, and the record then says what came of it. The first such sink that
    `wants` a record gets it. Every other sink is told of each record that it wants, once that has been settled.
    """

    name: str  # under which its place is saved; it must hold no secret
    acts = False
    once = False  # if a kill leaves in doubt whether a record was sent, it is not sent again
    batch = 1  # the most records in one call of `send`
    pause = 0.0  # the least seconds between two calls
    quiet_retries = 3  # after so many, a failure is a health alarm

    def wants(self, record: Record) -> bool:
        return True

    def send(self, records: Sequence[Record]) -> None:
        """Raise Unavailable if another try may work, and TocsinError if none will."""
        raise NotImplementedError

    def reconcile(self, blocks: Sequence[InForce]) -> str | None:
        """Put in force these blocks and no others, and say what was wrong. Raise if it could not act just now.

        This is called every few seconds on a sink that acts, and is also how a block is lifted.
        """
        return None

    def check(self) -> str | None:
        """Raise if it could not work, and change nothing. For `watch --check`."""
        return None

    def close(self) -> None:
        """Let go of any connection."""
