import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tocsin.console import server
from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES
from tocsin.triage.desk import Project


def test_every_call_needs_a_valid_token(served):
    paths = served.call(None, "openapi.json").json()["paths"]
    assert len(paths) == 8
    for path, methods in paths.items():
        for who in (None, "guess"):
            assert served.call(who, path[1:], {} if "post" in methods else None).status_code == 401, path


def test_an_analyst_cannot_act_as_another_or_as_the_lead(served):
    lease = served.call("ana", "api/next", {}).json()["task"]["lease"]
    answer = {"lease": lease, "label": "ham"}
    assert served.call("bo", "api/answers", answer).status_code == 409
    assert served.call("lead", "api/answers", answer).status_code == 409
    assert served.call("bo", "api/answers", {**answer, "analyst": "ana"}).status_code == 422
    assert served.call("ana", "api/answers", answer).status_code == 200
    assert served.call("bo", "api/answers", {**answer, "label": None, "correct": True}).status_code == 409
    for path, body in (
        ("overview", None),
        ("exports/labels.csv", None),
        ("gold", {"item": 0, "label": "ham"}),
    ):
        assert served.call("ana", f"api/{path}", body).status_code == 403
        assert served.call("lead", f"api/{path}", body).status_code == 200
    assert [served.call(who, "api/me").json()["answered"] for who in ("ana", "bo")] == [1, 0]


def test_a_revoked_token_stops_at_once(served):
    with Project(served.desk.project.path) as project:
        project.set_digest("ana", None)
    assert served.call("ana", "api/me").status_code == 401


def test_the_same_answer_sent_many_times_at_once_counts_once(served):
    answer = {"lease": served.call("ana", "api/next", {}).json()["task"]["lease"], "label": "ham"}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: served.call("ana", "api/answers", answer).json(), range(8)))
    assert sorted(reply["repeated"] for reply in replies) == [False] + [True] * 7
    assert served.call("lead", "api/overview").json()["spent"] == 1


@pytest.mark.parametrize(
    ("who", "path", "body", "status", "message"),
    [
        ("ana", "api/answers", {"lease": "x", "label": "hamm"}, 422, "did you mean 'ham'"),
        ("ana", "api/answers", {"lease": "x"}, 422, "label: Field required"),
        ("ana", "api/answers", {"lease": "x", "label": "h" * 70_000}, 413, "larger than the limit"),
        ("lead", "api/gold", {"item": 10**30, "label": "ham"}, 422, "expected from 0 to 3"),
        ("lead", "api/exports/model.skops", None, 422, "unknown export"),
        (None, "static/..%2Ftokens.py", None, 404, "Not Found"),
    ],
)
def test_bad_requests_are_explained(served, who, path, body, status, message):
    reply = served.call(who, path, body)
    assert (reply.status_code, message in reply.json()["detail"]) == (status, True)


def test_only_known_host_names_are_served_and_every_reply_has_the_headers(served):
    for host, status in (("localhost:1", 200), ("[::1]", 200), ("Desk.Example", 200), ("other.example", 400)):
        reply = served.call(None, "", Host=host)
        assert reply.status_code == status
        assert {name: reply.headers[name] for name in server.HEADERS} == server.HEADERS


def test_the_default_is_loopback_and_a_busy_port_is_explained():
    with server.listen() as listener:
        address, port = listener.getsockname()
        assert address == "127.0.0.1"
        with pytest.raises(TocsinError, match="try another --port"):
            server.listen(port=port)


@contextmanager
def command_serving(path):
    command = [sys.executable, "-m", "tocsin", "triage", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.kill()


def test_no_acknowledged_answer_is_lost_to_kill_9(cli, tmp_path):
    path = tmp_path / "p"
    cli("triage", "create", EXAMPLES / "triage/synthetic-samples.csv", "--classes", "a,b", "-o", path)
    people = cli("triage", "add", path, "--count", 6, "--json").json["people"]
    acknowledged, sent, enough = [], [], threading.Event()

    def client(url, person):
        headers = {"Authorization": f"Bearer {person['token']}"}
        return httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False, timeout=30)

    def label(url, person):
        with client(url, person) as http, pytest.raises(httpx.TransportError):  # noqa: PT012
            while True:
                answer = {"lease": http.post("api/next").json()["task"]["lease"], "label": "a"}
                sent.append((person, answer))
                http.post("api/answers", json=answer).raise_for_status()
                acknowledged.append(answer["lease"])
                if len(acknowledged) > 60:
                    enough.set()

    with ThreadPoolExecutor(6) as pool, command_serving(path) as (process, url):
        working = [pool.submit(label, url, person) for person in people]
        enough.wait(60)
        process.kill()
        for each in working:
            each.result()
    assert len(acknowledged) > 60
    with command_serving(path) as (_, url):
        for person, answer in sent:
            with client(url, person) as http:
                repeated = http.post("api/answers", json=answer).raise_for_status().json()["repeated"]
            assert repeated or answer["lease"] not in acknowledged
    with Project(path) as project:
        assert sum(person.spent for person in project.people()) == len(sent)
