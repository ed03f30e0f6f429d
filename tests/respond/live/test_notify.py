"""Notifications: a real SMTP server, and mocks that hold each chat service to its documented schema and rate."""

import json
import time
from email import message_from_bytes, policy

import pytest
import requests
from aiosmtpd.controller import Controller

HOSTILE = "<!channel>@everyone[pay](https://example.org)<b>"


def slack(body):
    parts = body.get("attachments", []) + body.get("blocks", [])
    return (body.get("text") or parts) and all(len(part.get("text", "")) <= 3000 for part in parts)


def discord(body):
    embeds = body.get("embeds", [])
    return (body.get("content") or embeds) and len(body.get("content", "")) <= 2000 and len(embeds) <= 10


def teams(body):
    (card,) = body["attachments"]
    is_card = card["contentType"] == "application/vnd.microsoft.card.adaptive"
    return body["type"] == "message" and is_card and len(json.dumps(body)) < 28_000


def pagerduty(body):
    own = body["payload"]
    known = body["event_action"] == "trigger" and own["severity"] in ("critical", "error", "warning", "info")
    return known and body["routing_key"] and own["source"] and 0 < len(own["summary"]) <= 1024


def ntfy(body):
    return body["topic"] and len(body["message"].encode()) <= 4096


# The address, the schema, and the least seconds between two messages.
SERVICES = {
    "slack": ("slack://T0000/B0000/XXXX", slack, 1.0),
    "discord": (f"discord://{'1' * 18}/{'a' * 68}", discord, 0.4),
    "teams": ("workflows://teams.invalid/abc123/signature", teams, 0.25),
    "pagerduty": ("pagerduty://key@token", pagerduty, 0.5),
    "ntfy": ("ntfy://ntfy.invalid/alarms", ntfy, 0.0),
}


@pytest.fixture
def chat(webhook, monkeypatch):
    """Whatever address Apprise has for a service, its requests go to the mock."""
    send = requests.Session.send

    def to_mock(session, request, **options):
        request.url = webhook.url
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", to_mock)
    return webhook


@pytest.mark.parametrize("service", SERVICES)
def test_a_chat_service_takes_the_story_and_a_burst(service, chat, start, guess, settle):
    url, is_valid, gap = SERVICES[service]

    def answer(_, body):
        if chat.asked and time.monotonic() - chat.asked[-1][0] < gap:
            return 429, {"Retry-After": "1"}
        return {"discord": 204, "pagerduty": 202, "teams": 202}.get(service, 200) if is_valid(
            body
        ) else 400, {}

    chat.answer = answer
    with start(notify=url) as watcher:
        guess(user=HOSTILE)
        settle(watcher)
        for n in range(10, 22):
            guess(f"198.51.100.{n}", user="x" * 90)
        settle(watcher)
    assert [status < 300 for _, status, _ in chat.asked] == [True, True]
    first, burst = (json.dumps(body, ensure_ascii=False).replace("\\\\", "") for body in chat.received)
    for said in ("198.51.100.7", "dry run", "Failed password", "everyone"):
        assert said in first
    for live in ("<!channel", "@everyone", "](", "https://example", "<b>"):
        assert live not in first
    assert "13 decisions" in burst  # twelve addresses, and their range


def test_mail_filters_history_and_a_test_message(start, guess, settle, free_port, cli, tmp_path):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    server = Controller(mail := Mailbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    address = f"mailto://127.0.0.1:{server.port}?from=tocsin@example.org&to={{}}@example.org"
    notify = [
        address.format("all"),
        {"url": address.format("pager"), "kinds": ["alarm"], "actions": ["isolate"]},
    ]
    guess("198.51.100.1", ago=4000)
    with start(notify=notify) as watcher:
        guess(user=HOSTILE)
        settle(watcher)
    (sent,) = mail
    assert (sent["To"], "198.51.100.7" in sent["Subject"]) == ("all@example.org", True)
    assert "<b>" not in sent.get_body().get_content()
    (config := tmp_path / "watch.json").write_text(json.dumps({"notify": notify}))
    assert cli("manage", "notify", "--config", config).code == 0
    assert [each["To"] for each in mail[1:]] == ["all@example.org", "pager@example.org"]
    server.stop()
    assert cli("manage", "notify", "--config", config).code == 1


def test_a_service_that_is_down_gets_the_alarm_later(chat, start, guess, settle, until, caplog):
    chat.answer = lambda *_: (503 if len(chat.asked) < 2 else 200, {})
    with start(notify="slack://T0000/B0000/hunter2") as watcher:
        guess()
        until(lambda: not settle(watcher) and chat.received)
    assert "hunter2" not in caplog.text
