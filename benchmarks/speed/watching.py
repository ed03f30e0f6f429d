"""The speed, memory and reaction time of `tocsin watch`, through the command and with its state on disk.

python benchmarks/speed/watching.py [FOLDER/logs/sshd/OpenSSH_2k.log | idle | year]

Reading sshd logs is timed beside fail2ban-regex, from the package fail2ban. The sample, a real day's log, is
repeated to a million lines.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from reading import START, measure, write_eve

from tocsin.cli.output import table
from tocsin.logs import ReadOptions
from tocsin.respond import learn
from tocsin.respond.live import watch

TOCSIN = [sys.executable, "-m", "tocsin"]


def write_sshd(path, connections, each, days=7):
    """Guessers who connect `each` times, eight at once, and one login in fifty. Returns the number of lines."""
    rng, lines = random.Random(0), 0
    with path.open("w") as file:
        for n in range(connections):
            at = datetime.fromtimestamp(START.timestamp() + days * 86400 * n / connections, UTC)
            k, port, user = (
                n // (8 * each) * 8 + n % 8,
                rng.randrange(1024, 65536),
                f"user{rng.randrange(50)}",
            )
            peer = f"11.{k >> 16}.{k >> 8 & 255}.{k & 255}"
            if n % 50 == 0:
                messages = [f"Accepted password for {user} from 192.0.2.{user[4:]} port {port} ssh2"]
            else:
                messages = [
                    f"Invalid user {user} from {peer} port {port}",
                    f"Failed password for invalid user {user} from {peer} port {port} ssh2",
                    f"Connection closed by invalid user {user} {peer} port {port} [preauth]",
                ]
            file.writelines(f"{at:%b %e %T} web1 sshd[{n % 4_000_000}]: {text}\n" for text in messages)
            lines += len(messages)
    return lines


def repeat_sample(path, sample, times=500):
    """Each copy follows the last, and has addresses and process ids of its own."""
    lines, rng = sample.read_text().splitlines(), random.Random(0)
    stamps = [datetime.strptime(f"2026 {line[:15]}", "%Y %b %d %H:%M:%S") for line in lines]
    with path.open("w") as file:
        for copy in range(times):
            shift, net = (
                START.replace(tzinfo=None) - stamps[0] + copy * (stamps[-1] - stamps[0]),
                rng.randrange(256),
            )
            for stamp, line in zip(stamps, lines, strict=True):
                text = re.sub(r"\b\d+\.\d+(\.\d+\.\d+)\b", rf"11.{net}\1", line[15:]).replace(
                    "[", f"[{copy + 1}", 1
                )
                file.write(f"{stamp + shift:%b %e %T}{text}\n")
    return times * len(lines)


def beside_fail2ban(title, policy, log, lines):
    ours, reading = catch_up(policy, log, lines), measure("stream", log)
    alone = [
        f"{title}: the reader alone",
        lines,
        reading["wall"],
        round(lines / reading["wall"]),
        reading["peak"],
        None,
    ]
    start = time.perf_counter()
    subprocess.run(["fail2ban-regex", "--print-no-missed", log, "sshd"], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    return [
        [title, *ours],
        alone,
        [f"{title}: fail2ban-regex", lines, seconds, round(lines / seconds), None, None],
    ]


@contextmanager
def watching(policy, log):
    """A live watcher with a new state, and its file of decisions."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "watch.yaml").write_text("metrics: null")
        flags = ["--state", "state", "--decisions", "out", "--config", "watch.yaml", "--tz", "UTC", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen([*TOCSIN, "watch", policy, log, *flags], cwd=folder, **pipes) as process:
            try:
                process.stderr.readline()
                yield process, Path(folder, "out")
            finally:
                process.kill()


def has_read(process, log):
    """Whether the watcher's place in the log is its end."""
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        if link.exists() and os.path.realpath(link) == str(log):
            info = Path(f"/proc/{process.pid}/fdinfo/{link.name}").read_text()
            return int(info.split()[1]) == log.stat().st_size
    return False


def catch_up(policy, log, lines):
    """Wall seconds from the start of the command to its exit after the last line, and peak megabytes."""
    os.sync()
    start = time.perf_counter()
    with watching(policy, log) as (process, _):
        while not has_read(process, log):
            time.sleep(0.02)
        peak = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        process.terminate()
        status = json.loads(process.stdout.read())
        process.wait()
    assert sum(status["lines"].values()) == lines
    seconds = time.perf_counter() - start
    return [lines, seconds, round(lines / seconds), peak / 1000, status["sources"]]


def reaction(policy, log):
    """Seconds from the write of a deciding line to its decision on disk."""
    log.write_text("")
    waits = []
    with watching(policy, log) as (_, out), log.open("a", 1) as file:
        for n in range(100):
            time.sleep(random.uniform(0, 0.1))
            message = f"web1 sshd[1]: Failed password for root from 198.51.100.{n + 1} port 1 ssh2\n"
            start = time.perf_counter()
            file.write(f"{datetime.now(UTC).isoformat()} {message}" * 8)
            while f'"198.51.100.{n + 1}"' not in out.read_text():
                time.sleep(0.001)
            waits.append(time.perf_counter() - start)
    return np.median(waits), max(waits)


def idle(folder):
    """Memory and CPU after a week's log, and again after a guesser."""
    write_sshd(log := folder / "log", 20_000, 25)
    learn(log, per="source").save(folder / "policy.json")
    with watching(folder / "policy.json", log) as (process, _):
        while not has_read(process, log):
            time.sleep(0.1)
        for moment in ("after its backlog", "after a further guesser", "a minute later"):
            time.sleep(50 if "minute" in moment else 5)
            ticks = [cpu_ticks(process), time.sleep(10) or cpu_ticks(process)]
            found = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()))
            sizes = ", ".join(
                f"{name} {int(found[name]) * 1.024e-3:.0f} MB" for name in ("VmRSS", "RssAnon", "VmHWM")
            )
            print(f"{moment}: {sizes}; {(ticks[1] - ticks[0]) / 10:.1f}% of a core")
            line = "web1 sshd[1]: Failed password for root from 198.51.100.1 port 1 ssh2\n"
            with log.open("a") as file:
                file.write(f"{START + timedelta(days=7):%b %e %T} {line}" * 8 * ("backlog" in moment))


def cpu_ticks(process):
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))


def year(folder):
    """The state's size through a year of 300 new guessers a day, replayed in parts."""
    write_sshd(log := folder / "log", 20_000, 25)
    policy = learn(log, per="source")
    write_sshd(log, 365 * 300 * 5, 5, days=365)
    lines, options = log.read_text().splitlines(keepends=True), ReadOptions(tz="UTC", year=START.year)
    for part in range(1, 7):
        (piece := folder / f"log{part}").write_text(
            "".join(lines[(part - 1) * len(lines) // 6 : part * len(lines) // 6])
        )
        options = replace(options, year=(START + timedelta(days=365 * (part - 1) / 6)).year)
        made = len(watch(policy, piece, replay=True, state=folder / "state", options=options))
        size = sum(file.stat().st_size for file in (folder / "state").iterdir())
        print(f"month {2 * part}: {made:,} more decisions, and a state of {size / 1e6:.0f} MB", flush=True)


def main(folder):
    log, site, source, rows = folder / "log", folder / "site.json", folder / "source.json", []
    for title, size, share in (("EVE, 2% alerts", 10**9, 0.02), ("EVE, all alerts", 10**9, 1.0)):
        write_eve(log, 10**7, share)
        learn(log).save(site)
        rows.append([title, *catch_up(site, log, write_eve(log, size, share)[0])])
    write_sshd(log, 20_000, 25)
    learn(log, per="source").save(source)
    rows += beside_fail2ban("sshd, synthetic", source, log, write_sshd(log, 340_000, 25))
    for sample in sys.argv[1:]:
        rows += beside_fail2ban("sshd, real", source, log, repeat_sample(log, Path(sample)))
    rows.append(["sshd, a million sources", *catch_up(source, log, write_sshd(log, 1_030_000, 1))])
    print(table(["input", "lines", "wall s", "lines a second", "peak MB", "sources"], rows))
    print("Reaction: median {:.3f} s, worst of 100 {:.3f} s".format(*reaction(source, log)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"idle": idle, "year": year}.get("".join(sys.argv[1:]), main)(Path(name))
