"""Real servers on loopback or in namespaces of their own, and what the tests of `watch` share."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest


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
