import gzip
import json

import pytest

from tocsin.core.errors import TocsinError
from tocsin.logs import EVENT_SCHEMA, read_events

CLIENT, SERVER = "198.51.100.7", "192.0.2.10"


def test_only_alerts_are_events(read, eve):
    others = [
        eve(event_type="flow", alert=None, flow={"alerted": True}),
        '{"timestamp":"2026-03-03T10:00:00.0+0000","event_type":"stats","stats":{"detect":{"alert":3}}}\n',
        '{"timestamp":"2026-03-03T10:00:00.0+0000","event_type":"dns","dns":{"rrname":"alert"}}\n',
        eve(event_type="drop"),
    ]
    events = read(gzip.compress("".join([*others, eve(5, host="ids1"), *others]).encode()))
    assert events.schema == EVENT_SCHEMA
    assert [row[1:11] for row in events.rows()] == [
        (1, "Test rule", "medium", CLIENT, SERVER, "ids1", None, None, True, "suricata")
    ]
    assert events["time"][0].isoformat() == "2026-03-03T10:00:05+00:00"


@pytest.mark.parametrize(
    ("fields", "source"),
    [
        ({"alert": {"signature": "x", "source": {"ip": SERVER}, "target": {"ip": CLIENT}}}, SERVER),
        ({"direction": "to_client"}, SERVER),
        ({"flow": {"src_ip": SERVER}}, SERVER),
        ({"src_port": 80, "dest_port": 50000}, SERVER),
        ({"src_port": 80, "dest_port": 50000, "direction": "to_server"}, CLIENT),
        ({"src_port": 53, "dest_port": 3389, "flow": {"pkts_toserver": 1, "pkts_toclient": 0}}, CLIENT),
        ({"src_ip": "::ffff:198.51.100.7"}, CLIENT),
        ({"src_ip": "2001:0DB8:0000:0000:0000:0000:0000:0007"}, "2001:db8::7"),
        ({"src_ip": "198.51.100.0/24"}, None),
        ({"src_ip": ["198.51.100.7", "198.51.100.8"]}, None),
    ],
)
def test_who_is_blamed(read, eve, fields, source):
    assert read(eve(**fields))["source"].to_list() == [source]


@pytest.mark.parametrize(
    ("fields", "spoofable"),
    [
        ({"proto": "UDP"}, True),
        ({}, True),
        ({"app_proto": "http"}, False),
        ({"signature": "SQL injection in a URI"}, False),
        ({"signature": "Scan of the HTTP port"}, True),
        ({"proto": "IPv6-ICMP"}, True),
        ({"flow": {"pkts_toserver": 3, "pkts_toclient": 0}}, True),
        ({"flow": {"pkts_toserver": 1, "pkts_toclient": 1}}, True),
        ({"flow": {"pkts_toserver": 3, "pkts_toclient": 2}}, False),
    ],
)
def test_what_can_be_spoofed(read, eve, fields, spoofable):
    assert read(eve(**fields))["spoofable"].to_list() == [spoofable]


def test_a_rule_without_text_goes_by_its_id(read, eve):
    assert read(eve(signature=""))["signature"].to_list() == ["1000001"]


def test_the_marker_is_found_at_every_alignment(in_pieces, eve):
    lines = [eve(n, "x" * (n + 1), alert={"signature": "x" * (n + 1)}) for n in range(16)]
    events, _ = in_pieces(eve() + "".join(lines), [len(eve())])
    assert events.height == 17


@pytest.mark.parametrize(
    "broken",
    [
        '{"timestamp":"2026-03-03T10:00:02.000000+0000","event_type":"alert","sr',
        '{"event_type":"alert","timestamp":"yesterday","alert":{"signature":"x"}}',
        '{"event_type":"alert","timestamp":"2026-03-03T10:00:02Z"}',
        '{"event_type":"alert","a":NaN}',
        '{"event_type":"alert"},{"event_type":"alert"}',
        '{"event_type":"alert","a":' + "[" * 50_000 + "]" * 50_000 + "}",
        "not JSON",
        "x" * (2**20 + 1),
    ],
    ids=range(8),
)
def test_a_broken_line_is_counted_reported_and_passed(in_pieces, eve, caplog, broken):
    events, stats = in_pieces(eve(1) + "\n" + broken + "\n" + eve(3), [len(eve())])
    assert events.height == 2
    assert (stats.lines, stats.broken, stats.first_broken) == (4, 1, 3)
    assert "line 3 is broken" in caplog.text


def test_the_deepest_nesting_allowed_is_safe(read, eve):
    assert read(eve() + eve()[:-2] + ',"a":' + "[" * 998 + "]" * 998 + "}\n").height == 2


def test_bytes_that_are_not_text_do_not_hide_an_alert(read, eve):
    assert read(eve(payload="@@").encode().replace(b"@@", b"\xff\xc3")).height == 1


def test_a_mostly_broken_file_is_an_error(read, eve):
    with pytest.raises(TocsinError, match=r"line 2: found 'junk'.*3 of 4 lines"):
        read(eve() + "junk\n" * 3)


@pytest.mark.parametrize("name", ["eve_ait.json", "eve_wrccdc2018.json"])
def test_samples_agree_with_a_plain_loop(shared, name):
    path = shared / "logs" / "suricata" / name
    records = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    alerts = [record for record in records if record["event_type"] == "alert"]
    events = read_events(path)
    assert events["signature"].to_list() == [alert["alert"]["signature"].strip() for alert in alerts]
    assert [{e["source"], e["destination"]} for e in events.to_dicts()] == [
        {a["src_ip"], a["dest_ip"]} for a in alerts
    ]
