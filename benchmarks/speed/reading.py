"""How fast logs are read, and in how much memory, beside a `json.loads` loop.

python benchmarks/speed/reading.py [--gigabytes 1]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 3, 2, tzinfo=UTC)
_STAMP = "@" * len("2026-03-02T00:00:00.000000+0000")


def _eve_line(rng: random.Random, kind: str, signatures: int) -> str:
    client = f"198.51.{rng.randrange(100, 104)}.{rng.randrange(1, 255)}"
    flow = {
        "pkts_toserver": rng.randrange(1, 40),
        "pkts_toclient": rng.randrange(40),
        "bytes_toserver": rng.randrange(60, 9000),
        "bytes_toclient": rng.randrange(90000),
        "start": "2026-03-02T00:00:00.000000+0000",
    }
    name = f"host{rng.randrange(5000)}.example.org"
    http = {
        "hostname": name,
        "url": f"/assets/{rng.getrandbits(64):x}.js",
        "http_user_agent": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
        "http_method": "GET",
        "protocol": "HTTP/1.1",
        "status": 200,
        "length": rng.randrange(50000),
    }
    rule = min(int(rng.paretovariate(0.7)), signatures)
    alert = {
        "action": "allowed",
        "gid": 1,
        "signature_id": 9_000_000 + rule,
        "rev": 1,
        "signature": f"SYNTHETIC rule {rule} matched a request",
        "category": "Misc activity",
        "severity": 1 + rule % 3,
    }
    answers = [{"rrname": name, "rrtype": "A", "ttl": 300, "rdata": "192.0.2.80"}] * rng.randrange(3)
    details = {
        "alert": {"alert": alert, "http": http, "app_proto": "http", "flow": flow},
        "flow": {
            "flow": {**flow, "age": 3, "state": "closed", "reason": "timeout", "alerted": False},
            "tcp": {"tcp_flags": "1b", "syn": True, "fin": True, "ack": True, "state": "closed"},
        },
        "dns": {"dns": {"type": "answer", "id": rng.randrange(65536), "rrname": name, "answers": answers}},
        "http": {"http": http},
        "tls": {"tls": {"sni": name, "version": "TLS 1.3", "ja3": {"hash": f"{rng.getrandbits(128):x}"}}},
    }
    record = {
        "timestamp": _STAMP,
        "flow_id": rng.getrandbits(50),
        "in_iface": "eth0",
        "event_type": kind,
        "src_ip": client,
        "src_port": rng.randrange(32768, 61000),
        "dest_ip": f"192.0.2.{rng.randrange(1, 30)}",
        "dest_port": 53 if kind == "dns" else 443,
        "proto": "UDP" if kind == "dns" else "TCP",
        **details[kind],
    }
    return json.dumps(record, separators=(",", ":")).partition(_STAMP)[2] + "\n"


def write_eve(
    path: Path, size: int, alert_share: float = 0.02, days: float = 14, signatures: int = 300, seed: int = 0
) -> tuple[int, int]:
    """Write about `size` bytes of synthetic EVE, evenly over `days`. Returns the lines and the alerts."""
    rng = random.Random(seed)
    alerts = [_eve_line(rng, "alert", signatures) for _ in range(20_000)]
    kinds = rng.choices(["flow", "dns", "http", "tls"], [5, 3, 1, 1], k=5000)
    others = [_eve_line(rng, kind, signatures) for kind in kinds]
    written = lines = found = 0
    with path.open("w") as file:
        while written < size:
            second = START + timedelta(days=days * written / size)
            head = f'{{"timestamp":"{second:%Y-%m-%dT%H:%M:%S}.'
            is_alert = [rng.random() < alert_share for _ in range(20)]
            written += file.write(
                "".join(
                    f"{head}{n * 1000:06}+0000{rng.choice(alerts if alert else others)}"
                    for n, alert in enumerate(is_alert)
                )
            )
            lines, found = lines + len(is_alert), found + sum(is_alert)
    os.sync()  # or writing it out would run beside the timings
    return lines, found


def json_loop(path: Path) -> int:
    """The baseline: decode every line, and count the alerts."""
    with path.open("rb") as file:
        return sum(json.loads(line)["event_type"] == "alert" for line in file)


def stream(path: Path) -> int:
    from tocsin.logs import stream_events

    return sum(batch.height for batch in stream_events(path))


def feed(path: Path) -> int:
    """Read as a live watcher with a backlog does, 1 MiB at a time."""
    from tocsin.logs import LogReader

    reader = LogReader(path.name)
    with path.open("rb") as file:
        return sum(reader.feed(chunk).height for chunk in iter(lambda: file.read(2**20), b""))


def measure(function: str, path: Path) -> dict[str, float]:
    """Run one reader in a process of its own, so that its peak memory is its own."""
    done = subprocess.run(
        [sys.executable, __file__, "--run", function, path], check=True, capture_output=True
    )
    return json.loads(done.stdout)


def _run(function: str, path: Path) -> None:
    if function != "json_loop":
        import tocsin.logs  # noqa: F401
    wall, cpu = time.perf_counter(), time.process_time()
    events = globals()[function](path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000
    print(json.dumps({"events": events, "wall": wall, "cpu": cpu, "peak": peak}))


def compare(title: str, path: Path, lines: int, events: int, functions: list[str]) -> float:
    """Print a row for each function, against the first. Returns the CPU time of the last."""
    print(f"\n{title}: {path.stat().st_size / 1e6:,.0f} MB, {lines:,} lines, {events:,} events")
    print(f"{'':12}{'wall s':>8}{'CPU s':>8}{'lines/CPU s':>13}{'peak MB':>9}{'speed-up':>10}")
    base = None
    for function in functions:
        got = min((measure(function, path) for _ in range(3)), key=lambda run: run["wall"])
        assert got["events"] == events, (function, got)
        base = base or got["wall"]
        row = f"{got['wall']:8.2f}{got['cpu']:8.2f}{lines / got['cpu']:13,.0f}{got['peak']:9.0f}"
        print(f"{function:12}{row}{base / got['wall']:10.1f}")
    return got["cpu"]


def poll_cost(path: Path) -> None:
    """Time `feed` on one line at a time, as a watcher calls it on a quiet log."""
    from tocsin.logs import LogReader

    reader, costs = LogReader(path.name), {0: [], 1: []}
    with path.open("rb") as file:
        for _, line in zip(range(3000), file, strict=False):
            start = time.process_time()
            found = reader.feed(line).height
            costs[found].append(time.process_time() - start)
    for found, kind in enumerate(["no event", "an event"]):
        print(f"feed, one line with {kind}: {1e3 * sum(costs[found]) / len(costs[found]):.2f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        _run(arguments.run[0], Path(arguments.run[1]))
        return
    with tempfile.TemporaryDirectory() as folder:
        path, size = Path(folder, "log"), int(arguments.gigabytes * 1e9)
        compare("EVE, 2% alerts", path, *write_eve(path, size), ["json_loop", "stream", "feed"])
        poll_cost(path)
        compare("EVE, all alerts", path, *write_eve(path, size // 5, 1.0), ["json_loop", "stream", "feed"])


if __name__ == "__main__":
    main()
