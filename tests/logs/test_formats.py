import json
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import TocsinError
from tocsin.logs import ReadOptions, read_events, stream_events

ATTACKER, VICTIM = "198.51.100.7", "192.0.2.10"
TEN = datetime(2026, 3, 4, 10, tzinfo=UTC)
RULE = "[**] [1:9:1] Test rule [**] [Classification: Misc] [Priority: 1]"
FAILED = f"Failed password for root from {ATTACKER} port 4001 ssh2"
ZEEK = "#separator \\x09\n#path\tnotice\n#fields\tts\tproto\tnote\tsrc\tdst\n"


def line(**record):
    return json.dumps(record)


def journal(message, **more):
    return line(__REALTIME_TIMESTAMP="1772618400000000", SYSLOG_IDENTIFIER="sshd", MESSAGE=message, **more)


LINES = {
    "suricata fast": (f"03/04/2026-10:00:00.000000  [Drop] {RULE} {{TCP}} {ATTACKER}:40000 -> {VICTIM}:80", "fast"),
    "a reply": (f"03/04/2026-10:00:00.000000  {RULE} {{TCP}} {VICTIM}:80 -> {ATTACKER}:40000", "fast"),
    "snort 2, no year": (f"03/04-10:00:00.000000  {RULE} {{TCP}} {ATTACKER}:40000 -> {VICTIM}:80", "fast"),
    "snort 2, year last": (f"03/04/26-10:00:00.000000  {RULE} {{TCP}} {ATTACKER}:40000 -> {VICTIM}:80", "fast"),
    "snort 3, year first": (
        f'26/03/04-10:00:00.000000 [**] [1:9:1] "Test" [**] [Priority: 1] {{TCP}} {ATTACKER}:4000 -> {VICTIM}:80',
        "fast",
    ),
    "snort by syslog": (
        f"Mar  4 10:00:00 ids snort[7]: [1:9:1] Test [Priority: 1] {{TCP}} {ATTACKER}:40000 -> {VICTIM}:80",
        "syslog",
    ),
    "snort 2 csv": (f'03/04-10:00:00.000000 ,1,9,1,"Test, rule",TCP,{ATTACKER},40000,{VICTIM},80,,', "snort"),
    "snort 3 json": (
        line(timestamp="03/04-10:00:00.0", proto="TCP", dir="C2S", src_ap=f"{ATTACKER}:4000", rule="1:9:1"),
        "snort",
    ),
    "zeek tsv": (f"{ZEEK}1772618400.0\ttcp\tSSH::Password_Guessing\t{ATTACKER}\t-", "zeek"),
    "zeek milliseconds": (line(ts=1772618400000, note="X::Y", src=ATTACKER), "zeek"),
    "zeek iso": (line(ts="2026-03-04T10:00:00Z", auth_attempts=1, **{"id.orig_h": ATTACKER}), "zeek"),
    "wazuh": (
        line(timestamp="2026-03-04T11:00:00+0100", rule={"level": 5, "id": "1"}, data={"srcip": ATTACKER}),
        "wazuh",
    ),
    "rfc 3164": (f"Mar  4 10:00:00 web1 sshd[1]: {FAILED}", "sshd"),
    "rfc 5424": (f'<38>1 2026-03-04T10:00:00Z web1 sshd 1 - [meta a="]"] {FAILED}', "sshd"),
    "iso": (f"2026-03-04T11:00:00+01:00 web1 sshd-session[1]: {FAILED}", "sshd"),
    "mapped": (f"Mar  4 10:00:00 web1 sshd[1]: {FAILED.replace(ATTACKER, '::ffff:' + ATTACKER)}", "sshd"),
    "journal": (journal(FAILED), "journal"),
    "journal bytes": (journal(list(FAILED.replace("root", "r\x07t").encode())), "journal"),
    "access": (
        f'{ATTACKER} - - [04/Mar/2026:11:00:00 +0100] "GET /a\\"b HTTP/1.1" 404 1 "-" "x \\" y" "{VICTIM}"',
        "access",
    ),
    "ecs": (line(**{"@timestamp": "2026-03-04T10:00:00Z"}, rule={"name": "R"}, source={"ip": ATTACKER}), "ecs"),
    "ocsf": (
        line(time=1772618400000, class_uid=2004, finding_info={"title": "R"}, src_endpoint={"ip": ATTACKER}),
        "ocsf",
    ),
    "splunk": (line(result={"_time": "2026-03-04T10:00Z", "_raw": f"Mar  4 10:00:00 w sshd: {FAILED}"}), "splunk"),
    "kibana": (f'@timestamp,rule.name,source.ip\n"Mar 4, 2026 @ 10:00:00.000",R,{ATTACKER}', "ecs"),
}  # fmt: skip


@pytest.mark.parametrize(("text", "format"), LINES.values(), ids=LINES)
def test_each_format_is_recognised_and_gives_the_time_and_the_attacker(log_file, in_pieces, text, format):
    stream = stream_events(log_file(text + "\n"), ReadOptions(tz="UTC", year=2026))
    events = pl.concat(stream)
    assert events.select("time", "source").rows() == [(TEN, ATTACKER)]
    assert events["spoofable"][0] == (format in ("fast", "snort", "syslog"))  # these lines show no handshake
    assert stream.stats[0].format == format
    assert in_pieces(text + "\n", range(0, 400, 37), kill=True, tz="UTC", year=2026)[0].equals(events)


def test_a_wrong_format_is_refused(read):
    with pytest.raises(TocsinError, match="not the format 'access'"):
        read(LINES["iso"][0] + "\n", format="access")


def test_fast_log_splits_ipv6_from_its_port_and_reads_raw_packets(read):
    full = "2001:0db8:0000:0000:0000:0000:0000:0007"
    events = read(
        f"03/04/2026-10:00:00.0  {RULE} {{UDP}} {full}:5000 -> {full}:53\n"
        f"03/04/2026-10:00:01.0  {RULE} [Raw pkt: 00 01 ]\n"
    )
    assert events.select("source", "spoofable").rows() == [("2001:db8::7", True), (None, False)]


def test_a_quoted_alert_shows_that_it_can_be_spoofed(read):
    quoted = f"snort: [1:9:0] Ping [Priority: 3] {{ICMP}} {ATTACKER} -> {VICTIM}"
    text = line(**{"@timestamp": "2026-03-04T10:00:00Z"}, rule={"name": "Ping"}, event={"original": quoted})
    assert read(text)["spoofable"].to_list() == [True]


def test_ocsf_updates_are_no_findings_and_other_is_no_severity(read):
    found = {"time": 1772618400000, "class_uid": 2004, "finding_info": {"title": "R"}, "severity_id": 99}
    events = read("\n".join(line(**found, activity_id=activity) for activity in (1, 2, 3)))
    assert events["severity"].to_list() == [None]


def sshd(*messages):
    return "".join(f"2026-03-04T10:00:00Z web1 sshd[7]: {message}\n" for message in messages)


def failures(events):
    return dict(events.filter(outcome="failure").group_by("source").agg(pl.col("count").sum()).rows())


def test_the_lines_of_one_attempt_are_one_failure(in_pieces):
    text = sshd(
        f"Invalid user bob from {ATTACKER} port 1",
        f"pam_unix(sshd:auth): authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost={ATTACKER}",
        f"Failed password for invalid user bob from {ATTACKER} port 1 ssh2",
        f"message repeated 2 times: [ Failed password for invalid user bob from {ATTACKER} port 1 ssh2]",
        f"Connection closed by invalid user bob {ATTACKER} port 1 [preauth]",
    )
    for cuts in ((), range(0, len(text), 50)):
        assert failures(in_pieces(text, cuts, kill=True)[0]) == {ATTACKER: 3}


FORGERIES = [
    "",
    " ",
    "from",
    f" from {VICTIM}",
    " port 22",
    " ssh2",
    f" {VICTIM} ",
    "[preauth]",
    "invalid user ",
    "]",
]


@given(st.lists(st.sampled_from(FORGERIES), max_size=6).map("".join))
def test_no_user_name_moves_the_blame(read, name):
    events = read(
        sshd(
            f"Invalid user {name} from {ATTACKER} port 1",
            f"Failed password for invalid user {name} from {ATTACKER} port 1 ssh2",
            f"Connection closed by invalid user {name} {ATTACKER} port 1 [preauth]",
        )
    )
    assert set(events["source"]) == {ATTACKER}
    assert failures(events) == {ATTACKER: 1}


def test_other_programs_and_users_cannot_speak_for_sshd(read):
    assert read(sshd(FAILED) + f"2026-03-04T10:00:00Z web1 cron[2]: sshd[7]: {FAILED}\n").height == 1
    assert (
        read("\n".join([journal(FAILED), journal(FAILED, _UID="1000", _COMM="logger"), journal(None)])).height
        == 1
    )


def test_a_log_without_zone_or_year_passes_the_repeated_hour_and_new_year(read):
    stamps = ["Oct 25 02:50:00", "Oct 25 02:10:00", "Dec 31 23:59:59", "Jan  1 00:00:01"]
    events = read(
        "".join(f"{stamp} w sshd[1]: {FAILED}\n" for stamp in stamps), tz="Europe/Berlin", year=2026
    )
    assert events["time"].dt.strftime("%y-%m-%d %H:%M").to_list() == [
        "26-10-25 00:50",
        "26-10-25 01:10",
        "26-12-31 22:59",
        "26-12-31 23:00",
    ]


def test_every_public_sample_reads_without_a_broken_line(shared):
    for path in sorted((shared / "logs").glob("*/*")):
        stream = stream_events(path)
        assert pl.concat(stream).height > 0, path
        assert stream.stats[0].broken == 0, path


@pytest.mark.parametrize(
    "name", ["iso.log", "journal.json", "journal_short_iso.log", "rfc5424.log", "traditional.log"]
)
def test_each_form_of_one_capture_holds_the_same_attempts(shared, name):
    events = read_events(shared / "logs" / "sshd" / name, ReadOptions(tz="Europe/Berlin", year=2027))
    assert failures(events) == {ATTACKER: 6, "198.51.100.8": 1, "198.51.100.9": 1, "2001:db8::7": 1}
    (login,) = events.filter(outcome="success").rows(named=True)
    assert (login["source"], f"{login['time']:%F %T}") == ("203.0.113.5", "2027-01-02 16:38:32")


def test_a_last_line_without_its_newline_keeps_the_log_in_the_past(read):
    text = "\n".join(f"{day} 10:00:00 w sshd[1]: {FAILED}" for day in ("Dec 30", "Jan 21"))
    assert read(text, tz="UTC", now=datetime(2027, 1, 4))["time"].dt.year().to_list() == [2025, 2026]


def test_a_count_may_group_its_thousands(read):
    assert read('time,signature,count\n1772618400,a,"1,200"\n1772618400,b,1 200 000\n')[
        "count"
    ].to_list() == [1200, 1200000]
    counts = "".join(f"1772618400;a;{count}\n" for count in ("1.200", "3.000", "1.200.000", "2,0"))
    assert read("time;signature;count\n" + counts)["count"].to_list() == [1200, 3000, 1200000, 2]
    assert read("time,signature,count\n1772618400,a,3.000\n")["count"].to_list() == [3]
