import gzip
import json
import subprocess
import sys

import pytest

FULL = {
    "time": "2026-03-03T10:00:01.000123Z",
    "count": 4,
    "signature": '=1+1 <script> "é"',
    "severity": "critical",
    "source": "2001:db8::7",
    "destination": "192.0.2.1",
    "host": "web1",
    "user": " a b",
    "outcome": "failure",
    "spoofable": True,
    "service": "web",
    "rule_id": "7",
    "tactics": ["execution", "impact"],
    "method": "GET",
    "path": "/a?b",
    "status": 401,
    "referrer": "https://example.org/",
    "user_agent": "curl/8",
    "forwarded_for": "192.0.2.2, 192.0.2.3",
}


def test_what_it_prints_reads_back_the_same(cli, log_file, eve):
    printed = cli("events", log_file(eve()), log_file(json.dumps(FULL), "full")).out
    assert json.loads(printed.splitlines()[1]) == FULL
    assert cli("events", log_file(printed, "again")).out == printed


def test_standard_input_and_light_imports(eve):
    command = [sys.executable, "-X", "importtime", "-m", "tocsin", "events", "-"]
    done = subprocess.run(command, input=eve(), capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["signature"] == "Test rule"
    assert not {"numba", "scipy", "sklearn"} & {line.split()[-1] for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "the file is empty"),
        ("Dear diary\n", [], "line 1: found 'Dear diary', which is in no known format"),
        (bytes(range(256)) * 500, [], "no known format"),
        ("when,name\n1772532001,a\n", [], "--column time=NAME"),
        ('{"time":1772532001,"n":3}\n', [], "--column signature=NAME"),
        ("time,name\nsoon,a\n", [], "line 2: found 'soon'"),
        ("time,name\n01/02/2026 10:00,a\n", [], "day or its month first"),
        ("time,name\n1772532001,a\n", ["--format", "eve"], "not the format 'eve'"),
        ("time,name\n".encode("utf-16"), [], "save it as UTF-8"),
        (gzip.compress(b"time,name\n")[:-5], [], "cut short"),
        ("x", ["--format", "evee"], "did you mean 'eve'"),
        ("x", ["--tz", "Mars"], "unknown time zone"),
        ("x", ["--year", "26"], "from 1970"),
        ("x", ["--column", "sorce=a"], "did you mean 'source'"),
        ("x", ["--column", "source"], "FIELD=NAME"),
    ],
    ids=range(15),
)
def test_bad_input_gets_a_message(cli, log_file, content, flags, message):
    run = cli("events", log_file(content), *flags)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_a_missing_file_is_named(cli, tmp_path):
    run = cli("events", tmp_path / "nowhere.json")
    assert run.code == 2
    assert "nowhere.json: cannot read it" in run.err
