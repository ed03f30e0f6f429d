"""Real servers on loopback or in namespaces of their own, and what the tests of `watch` share."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tocsin.respond.live import WatchConfig, Watcher


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="session")
def until():
    return wait_until


@pytest.fixture(scope="session")
def free_port():
    return unused_port


@pytest.fixture
def spawn():
    """Start a program that is ended with the test."""
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
            stack.callback(process.kill)
            return process

        yield start


class Daemon:
    def __init__(self, port, command, env=None):
        self.port, self.command, self.env = port, command, env
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, env=self.env, stdout=subprocess.DEVNULL)
        wait_until(lambda: self.process.poll() is not None or self.is_up(), 300)
        assert self.process.poll() is None

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()


class OpenSearch(Daemon):
    def __init__(self, program, folder):
        prefix, port = Path(program).resolve().parents[1], unused_port()
        home = next(
            path for path in (prefix / "libexec" / "opensearch", prefix) if (path / "config").is_dir()
        )
        prefix = home.parents[1]
        shutil.copytree(home / "config", folder / "config")
        options = (folder / "config" / "jvm.options").read_text().splitlines()
        (folder / "config" / "jvm.options").write_text("\n".join(o for o in options if "logs/" not in o))
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": unused_port(),
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        env = {
            **os.environ,
            "OPENSEARCH_PATH_CONF": str(folder / "config"),
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms1g -Xmx1g -XX:TieredStopAtLevel=1 -XX:-AlwaysPreTouch",
        }
        self.url = f"http://127.0.0.1:{port}"
        command = [
            "unshare",
            "--map-user=1000",
            "--map-group=1000",
            home / "bin" / "opensearch",
        ]  # it refuses root
        super().__init__(port, command + [f"-E{key}={value}" for key, value in settings.items()], env)

    def is_up(self):
        with suppress(OSError):
            return self.call("GET", "_cluster/health")["status"] != "red"

    def call(self, method, path, *bodies):
        data = "".join(json.dumps(body) + "\n" for body in bodies).encode() or None
        request = urllib.request.Request(
            f"{self.url}/{path}", data, {"Content-Type": "application/json"}, method=method
        )
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)

    def add(self, index, documents, refresh="true"):
        """`documents` is by id."""
        lines = [line for key, body in documents.items() for line in ({"index": {"_id": str(key)}}, body)]
        assert not self.call("POST", f"{index}/_bulk?refresh={refresh}", *lines)["errors"]


@pytest.fixture(scope="module")
def opensearch(need, tmp_path_factory):
    server = OpenSearch(
        need("opensearch", "opensearch of conda-forge"), tmp_path_factory.mktemp("opensearch")
    )
    yield server
    server.stop()


@pytest.fixture
def redis_server(need, tmp_path):
    port = unused_port()
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--dir", tmp_path, "--appendonly", "yes"]
    server = Daemon(port, [need("redis-server", "redis-server"), *flags])
    server.url = f"redis://127.0.0.1:{port}"
    yield server
    server.stop()


@pytest.fixture(scope="session")
def written():
    return lambda path: [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.fixture(scope="session")
def settle():
    def poll(watcher):
        """Poll until nothing is left, and do the chores that come round twice a second."""
        records = []
        for _ in range(3):
            watcher._chores_at = 0
            records += watcher.poll()
        return records

    return poll


@pytest.fixture
def log(tmp_path):
    (tmp_path / "auth.log").touch()
    return tmp_path / "auth.log"


@pytest.fixture
def guess(log, sshd):
    def write(source="198.51.100.7", ago=0.0, times=6, user="root", to=log):
        with to.open("a") as file:
            file.writelines(sshd(time.time() - ago + k / 100, source, user) for k in range(times))

    return write


@pytest.fixture
def start(source_policy, log, tmp_path):
    """Open a watcher. A command stands in for the firewall, so that enforcing leaves this host alone."""

    def open_watcher(enforce=False, policy=source_policy, logs=log, state="state", sinks=(), **config):
        settings = WatchConfig.model_validate({"metrics": None, "commands": {"block": ["true"]}, **config})
        places = {"state": tmp_path / state, "decisions": tmp_path / "out.jsonl"}
        return Watcher(policy, logs, config=settings, enforce=enforce, sinks=sinks, **places)

    return open_watcher


@pytest.fixture
def webhook():
    """`answer(path, body)` gives the status, and any headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers = server.answer(self.path, body)
            server.asked.append((time.monotonic(), status, self.headers))
            server.received += [body] * (status < 300)
            self.send_response(status)
            for pair in headers.items():
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(b"ok" * (status == 200))

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.received, server.asked, server.answer = [], [], lambda *_: (200, {})
    server.url = f"http://127.0.0.1:{server.server_port}/secret"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
