"""Messages for people, through Apprise: chat rooms, e-mail, pagers and phones."""

import hashlib
import logging
import re
import socket
from collections.abc import Sequence

from tocsin.core.errors import TocsinError, Unavailable, require
from tocsin.respond.live.config import Notify
from tocsin.respond.live.record import HEALTH, Record
from tocsin.respond.live.sinks.base import Sink

MOST_LINE = 300
RATE_LIMITED = 10.0  # seconds to wait after a 429, since Apprise does not pass on what the server asks
# Chat services differ in what they take for markup, so each mark becomes one that only looks like it.
_INERT = str.maketrans(
    {"<": "\u2039", "`": "\u02cb", "@": "\uff20", "*": "\u2217", "~": "\u223c", "&": "\uff06"}
    | dict.fromkeys(
        [*map(chr, [*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)])], " "
    )
)


def as_text(line: str) -> str:
    """A line that can mention nobody, hide nothing, and hold no link to click.

    >>> as_text("user [x](https://example.org) <!here>")
    'user [x] (https[:]//example.org) \u2039!here>'
    """
    line = line[:MOST_LINE] + "..." * (len(line) > MOST_LINE)
    return line.translate(_INERT).replace("](", "] (").replace("://", "[:]//").replace("||", "| |")


def message(records: Sequence[Record], room: int) -> tuple[str, str]:
    """A title and a body. Records that had to wait share one message, with a line each."""
    first, host = records[0], socket.gethostname()
    if len(records) == 1:
        title, lines = f"Tocsin on {host}: {first.summary()}", (first.story or first.note or "").splitlines()
        lines += [first.note] if first.story and first.note else []
        last = f"Decision {first.id}, at {first.time}"
    else:
        title = f"Tocsin on {host}: {len(records)} decisions"
        lines = [f"{r.summary()}: {(r.story or r.note or '').partition(chr(10))[0]}" for r in records]
        last = f"Decisions {first.id} to {records[-1].id}; see tocsin manage alarms"
    title, lines = as_text(title), list(map(as_text, lines))
    while len(lines) > 1 and len(title) + sum(len(line) + 1 for line in [*lines, last]) > room:
        lines.pop()
    return title, "\n".join([*lines, last])


class Notifier(Sink):
    batch, pause = 15, 1.2  # Slack takes one message a second, which is the strictest of the common limits

    def __init__(self, settings: Notify):
        apprise = require("apprise", "notify")
        logging.getLogger("apprise").propagate = False  # its messages may show the address
        logging.getLogger("apprise").addHandler(logging.NullHandler())
        asset = apprise.AppriseAsset(
            app_id="Tocsin", app_desc="Tocsin", image_url_mask="", image_url_logo="", async_mode=False
        )
        self.settings, self._apprise, scheme = (
            settings,
            apprise.Apprise(asset=asset),
            settings.url.partition(":")[0],
        )
        if not self._apprise.add(settings.url) or len(self._apprise) != 1:
            raise TocsinError(
                f"Apprise does not take this {scheme[:20]}:// address; see its page on that service"
            )
        self.name = (
            f"notify {settings.name or f'{scheme}-{hashlib.sha256(settings.url.encode()).hexdigest()[:6]}'}"
        )

    def wants(self, record: Record) -> bool:
        own = self.settings
        if record.backlog or record.kind not in own.kinds:
            return False
        return (
            record.kind == HEALTH
            or own.actions is None
            or bool({record.action, record.wanted} & set(own.actions))
        )

    def send(self, records: Sequence[Record]) -> None:
        # Some room is left for what Apprise escapes.
        title, body = message(records, max(140, self._apprise[0].body_maxlen * 3 // 4))
        kind = "failure" if any(record.kind == HEALTH for record in records) else "warning"
        result = self._apprise.notify(body, title, notify_type=kind, body_format="text", timeout=30)
        if result:
            return
        said = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        status = int(said[1]) if said else 0
        if status in (400, 413, 422):  # the message itself was refused, and would be again
            raise TocsinError(f"the service answered {status}")
        problem = (
            f"the service answered {status}"
            if status
            else "the service cannot be reached, or refused the login"
        )
        raise Unavailable(problem, wait=RATE_LIMITED * (status == 429))
