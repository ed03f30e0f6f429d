"""Each decision, POSTed as JSON."""

import base64
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from tocsin.core.system.http import request
from tocsin.respond.live.config import Webhook
from tocsin.respond.live.record import Record
from tocsin.respond.live.sinks.base import Sink


class WebhookSink(Sink):
    name = "webhook"

    def __init__(self, settings: Webhook):
        parts = urlsplit(settings.url)
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._headers, self._timeout = dict(settings.headers), settings.timeout
        self.quiet_retries = settings.retries
        if parts.username is not None:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers.setdefault("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")

    def wants(self, record: Record) -> bool:
        return record.deliver

    def send(self, records: Sequence[Record]) -> None:
        for record in records:
            headers = {"Idempotency-Key": f"{record.watcher}-{record.id}-{record.made:.0f}", **self._headers}
            request(self._url, record.to_json().encode(), headers, self._timeout)
