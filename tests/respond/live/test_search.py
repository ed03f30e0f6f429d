"""Reading a real OpenSearch."""

import json
import ssl
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tocsin.core.errors import TocsinError
from tocsin.logs import ReadOptions, read_events, search
from tocsin.respond.live.inputs.feeds import LiveFeed


def alerts(numbers, minute=None):
    """Wazuh's alerts, fifty to each time."""
    return {
        n: {
            "timestamp": f"2026-03-02T10:{n // 50 % 60 if minute is None else minute:02}:00.000+0000",
            "rule": {"id": "5710", "level": 3 + n % 2, "description": f"alert {n}"},
            "agent": {"name": "web1"},
        }
        for n in numbers
    }


def numbers(events):
    return [int(text.split()[-1]) for text in events["signature"]]


def test_commands_read_every_shard_in_order_of_time(opensearch, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "PAGE", 64)
    opensearch.call("PUT", "all-1", {"settings": {"number_of_shards": 3}})
    opensearch.add("all-1", alerts(reversed(range(700))))
    opensearch.add("all-2", alerts(range(700, 1000)))
    events = read_events(f"{opensearch.url}/all-*")
    assert sorted(numbers(events)) == list(range(1000))
    assert events["time"].is_sorted()
    assert cli("events", f"{opensearch.url}/all-*?q=rule.level:4").out.count("\n") == 500
    assert "no index matches" in cli("events", f"{opensearch.url}/none-*").err
    assert "no such index" in cli("events", f"{opensearch.url}/none").err
    assert "hunter2" not in cli("events", opensearch.url.replace("//", "//me:hunter2@") + "/all-*").err


def test_late_and_rewritten_documents_come_once_through_restarts(opensearch, until):
    name, seen = f"{opensearch.url}/live-*", []
    opensearch.call("PUT", "live-1", {"settings": {"number_of_shards": 2}})

    def read(feed, count):
        until(lambda: seen.extend(numbers(feed.poll())) or len(seen) >= count)

    opensearch.add("live-1", alerts(range(300)))
    feed = LiveFeed([name], ReadOptions(), {})
    read(feed, 20)
    saved = json.loads(json.dumps(feed.save()))
    feed.close()
    opensearch.add("live-1", alerts([0, *range(300, 350)], minute=0))
    feed = LiveFeed([name], ReadOptions(), saved)
    read(feed, 350)
    opensearch.stop()
    until(lambda: not len(feed.poll()) and "cannot reach" in str(feed.inputs[0].problem))
    opensearch.start()
    opensearch.add("live-1", alerts([299, 350], minute=1))
    opensearch.add("live-2", alerts(range(351, 400)))
    read(feed, 400)
    feed.close()
    assert sorted(seen) == list(range(400))


def test_a_number_that_shows_after_a_higher_one_is_not_lost(opensearch, until):
    """An alias hides a document for a while, as a write that is still under way would be hidden."""

    def show(query):
        opensearch.call(
            "POST", "_aliases", {"actions": [{"add": {"index": "gap", "alias": "view", "filter": query}}]}
        )

    opensearch.add("gap", alerts(range(10)))
    show({"term": {"rule.level": 4}})
    reader = search.Search(f"{opensearch.url}/view")
    first = reader.read()
    show({"match_all": {}})
    lines = (first + until(reader.read)).splitlines()
    assert [json.loads(line)["rule"]["description"][-1] for line in lines] == list("1357902468")


def test_tls_is_verified_and_credentials_are_sent(opensearch, need, tmp_path, monkeypatch):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            self.send_response(200 if self.headers["Authorization"] == "Basic bWU6aHVudGVyMg==" else 401)
            self.end_headers()
            asked = urllib.request.Request(
                opensearch.url + self.path, body, {"Content-Type": "application/json"}
            )
            self.wfile.write(urllib.request.urlopen(asked).read())

        do_POST = do_GET

    make = "req -x509 -newkey rsa:2048 -nodes -keyout key -out ca -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([need("openssl", "openssl"), *make.split()], cwd=tmp_path, check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "ca", tmp_path / "key")
    opensearch.add("secure", alerts(range(3)))
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        name = f"https://me@127.0.0.1:{proxy.server_port}/secure"
        for address, cause in ((name, "ca=FILE"), (f"{name}?ca={tmp_path}/ca", "401")):
            with pytest.raises(TocsinError, match=cause):
                read_events(address)
        monkeypatch.setenv("TOCSIN_SEARCH_PASSWORD", "hunter2")
        assert len(read_events(f"{name}?ca={tmp_path}/ca")) == 3
        proxy.shutdown()
