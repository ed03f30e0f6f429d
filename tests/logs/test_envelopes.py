import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

CLIENT, BYSTANDER = "198.51.100.7", "192.0.2.9"
TIME = "2026-03-09T10:00:01.000000000Z"
REQUEST = f'{CLIENT} - - [09/Mar/2026:10:00:01 +0000] "GET /a HTTP/1.1" 404 1 "-" "curl/8"'
MESSAGES = {
    "nginx": REQUEST,
    "sshd": f"Failed password for root from {CLIENT} port 4001 ssh2",
    "postfix/smtpd": f"warning: unknown[{CLIENT}]: SASL LOGIN authentication failed: x",
    "mariadbd": f"2026-03-09 10:00:01 5 [Warning] Access denied for user 'a'@'{CLIENT}' (using password: NO)",
    "traefik": json.dumps({"ClientAddr": f"{CLIENT}:1", "DownstreamStatus": 404, "time": TIME}),
}


def docker(text, stream="stdout"):
    return json.dumps({"log": text, "stream": stream, "time": TIME})


ENVELOPES = {
    "rfc 3164": lambda program, text: f"Mar  9 10:00:01 h {program}[7]: {text}",
    "rfc 5424": lambda program, text: f"<38>1 2026-03-09T10:00:01Z h {program} 7 - - {text}",
    "journal": lambda program, text: json.dumps(
        {"__REALTIME_TIMESTAMP": "1773050401000000", "SYSLOG_IDENTIFIER": program, "MESSAGE": text}
    ),
    "json-file": lambda program, text: docker(text + "\r\n"),
    "syslog in json-file": lambda program, text: docker(f"Mar  9 10:00:01 h {program}[7]: {text}\n"),
    "cri": lambda program, text: f"{TIME} stdout P {text[:9]}\n{TIME} stdout F {text[9:]}",
    "docker logs -t": lambda program, text: f"{TIME} {text}",
    "compose": lambda program, text: f"{program[:4]}-1  | {TIME} {text}",
}


@pytest.mark.parametrize("wrap", ENVELOPES.values(), ids=ENVELOPES)
@settings(max_examples=3)
@given(st.lists(st.integers(0, 2000), max_size=4))
def test_any_format_is_read_in_any_envelope_however_it_is_cut(in_pieces, wrap, cuts):
    text = "".join(wrap(*entry) + "\n" for entry in [("cron", "nothing to do"), *MESSAGES.items()])
    events, stats = in_pieces(text, cuts, kill=True, tz="UTC", year=2026)
    assert events["service"].to_list() == ["web", "sshd", "postfix", "mysql", "web"]
    assert {(e["source"], e["time"].timestamp()) for e in events.to_dicts()} == {(CLIENT, 1773050401)}
    assert (sum(stats.matched.values()), sum(stats.unmatched.values()), stats.broken) == (5, 1, 0)


def test_the_second_part_of_a_long_line_is_not_a_line(read):
    first = REQUEST[:-1].ljust(16384, "x")
    events = read(docker(first) + "\n" + docker(REQUEST.replace(CLIENT, BYSTANDER) + "\n"))
    assert events["source"].to_list() == [CLIENT]


@given(st.lists(st.integers(0, 4000), max_size=3))
@settings(max_examples=5)
def test_lines_that_a_client_may_have_written_are_spoofable(in_pieces, cuts):
    start = "2026/03/09 10:00:01 [error] 7#7: *1 "
    whole = f'{start}open() "/a" failed (2: x), client: {BYSTANDER}, server: x\n'
    events, _ = in_pieces(whole + (REQUEST + "\n") * 30, cuts, kill=True, tz="UTC")
    inside = -(-(2048 - len(whole)) // (len(REQUEST) + 1))
    assert events["spoofable"].to_list() == [True] * (1 + inside) + [False] * (30 - inside)


def test_a_containers_requests_are_believed_beside_its_errors(read):
    error = docker('2026/03/09 10:00:01 [error] 7#7: *1 open() "/a\n', "stderr")
    lines = [error, docker(REQUEST + "\n", "stderr"), docker(REQUEST + "\n")]
    assert read("\n".join(lines))["spoofable"].to_list() == [True, False]


@pytest.mark.parametrize("first", ["client.example.org", f"{BYSTANDER}, {CLIENT}"])
def test_a_source_that_is_no_address_is_reported(in_pieces, caplog, first):
    events, stats = in_pieces(REQUEST.replace(CLIENT, first) + "\n")
    assert (events["source"].to_list(), stats.no_source) == ([None], 1)
    assert f"line 1 has no source to blame: found {first!r}" in caplog.text


def test_a_log_that_nothing_reads_is_named_with_its_programs(read, caplog):
    assert read("Mar  9 10:00:01 h named[7]: query refused\n").is_empty()
    assert "no format reads any of its lines (named 1)" in caplog.text
