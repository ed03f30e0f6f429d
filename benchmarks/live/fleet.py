"""Ten watchers on one Redis, each with a kernel firewall of its own.

    python benchmarks/live/fleet.py [BLOCKS_A_SECOND [SECONDS]]

A block's delay runs from the write of its log lines to the last watcher's line about it, which follows the firewall.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import redis

import tocsin
from tocsin.respond import learn

WATCHERS = 10
CONFIG = (
    "metrics: null\nmax_blocks_per_hour: 10000000\nfleet: {{url: 'unix://{}', max_blocks_per_hour: 10000000}}"
)


def spawn(stack, *command, **options):
    process = stack.enter_context(subprocess.Popen(command, **options))
    stack.callback(process.kill)
    return process


def cpu(process):
    """With that of its children, which are nft."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def delays(outputs, first, rate, count):
    """Send `count` guessers to the watchers in turn, and return each one's delay."""
    started, sent, reached = time.monotonic(), [], np.zeros((WATCHERS, count))
    while not reached.all():
        due = min(count, 1 + int((time.monotonic() - started) * rate))
        for n in range(first + len(sent), first + due):
            line = f"web1 sshd[{n}]: Failed password for root from 2001:db8:{n:x}::1 port 1 ssh2\n"
            with Path(f"{n % WATCHERS}.log").open("a") as log:
                log.write(f"{datetime.now(UTC).isoformat()} {line}" * 6)
            sent.append(time.monotonic())
        for own, output in zip(reached, outputs, strict=True):
            text = output.read()
            output.seek(text.rfind(b"\n") + 1 - len(text), os.SEEK_CUR)
            for record in map(json.loads, text.split(b"\n")[:-1]):
                if record["enforced"]:
                    own[int(record["source"].split(":")[2], 16) - first] = time.monotonic()
        time.sleep(0.01)
    return reached.max(axis=0) - sent


def main(rate=1000, seconds=30):
    learn(Path(tocsin.__file__).parent / "examples/watch/synthetic-auth.log", per="source").save(
        "policy.json"
    )
    Path("watch.yaml").write_text(CONFIG.format(Path("socket").absolute()))
    with ExitStack() as stack:
        server = spawn(
            stack, "redis-server", "--port", "0", "--unixsocket", "socket", stdout=subprocess.DEVNULL
        )
        watchers = []
        for n in range(WATCHERS):
            Path(f"{n}.log").touch()
            command = f"-m tocsin watch policy.json {n}.log --enforce --config watch.yaml --decisions {n}.jsonl".split()
            watchers.append(spawn(stack, "unshare", "-rn", sys.executable, *command, stderr=subprocess.PIPE))
            assert b"enforcing" in watchers[-1].stderr.readline()
        outputs = [stack.enter_context(Path(f"{n}.jsonl").open("rb")) for n in range(WATCHERS)]
        delays(outputs, 50, 100, WATCHERS)  # a watcher's first line takes longer, as its format is worked out
        for title, first, pace, count in (
            ("one at a time", 1, 2, 20),
            (f"{rate} a second", 100, rate, rate * seconds),
        ):
            before = np.array([sum(map(cpu, watchers)), cpu(server)])
            waits = delays(outputs, first, pace, count)
            ours, theirs = ([sum(map(cpu, watchers)), cpu(server)] - before) / count / WATCHERS * 1e6
            print(
                f"{title}: median {np.median(waits):.2f} s, worst {waits.max():.2f} s, last {waits[-1]:.2f} s"
            )
            print(
                f"  CPU for a block and a watcher: {ours:.0f} µs in the watcher and nft, {theirs:.1f} µs in Redis"
            )
        client = redis.Redis(unix_socket_path="socket")
        entries, sent = client.xlen("tocsin"), client.info()["total_net_output_bytes"] / WATCHERS
        print(
            f"An entry: {client.memory_usage('tocsin', 0) / entries:.0f} bytes kept, {sent / entries:.0f} sent"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*map(int, sys.argv[1:]))
