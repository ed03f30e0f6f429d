"""Everything that can go wrong for a watcher, in a seeded order, and then whether all its parts agree.

    python benchmarks/live/soak.py [ROUNDS [SEED]]

It runs in network and mount namespaces of its own, with real nftables and Redis, and a small disk. A second watcher
hears of the blocks only through Redis. In each round one fault strikes, guessers come, and the fault is mended.
"""

import gzip
import json
import mmap
import os
import random
import struct
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import tocsin
from tocsin.respond import learn
from tocsin.respond.live import State

# The watchers' wall clock is the real one, plus a number of seconds in a file.
LAUNCH = """
import mmap, struct, time
with open("step", "r+b") as file:
    real, step = time.time, mmap.mmap(file.fileno(), 8)
time.time = lambda: real() + struct.unpack("d", step)[0]
from tocsin.cli.main import run
run()
"""
LOG, DISK = Path("auth.log"), Path("disk")
REDIS = "fleet: redis://127.0.0.1:6379\nmax_blocks_per_hour: 100000\n"


def until(what, condition, seconds=60):
    started = time.monotonic()
    while not condition():
        assert time.monotonic() - started < seconds, f"waited in vain for {what}"
        time.sleep(0.05)
    return time.monotonic() - started


def kernel(table):
    listed = subprocess.run(["nft", "-j", "list", "set", "inet", table, "block4"], capture_output=True).stdout
    elements = json.loads(listed)["nftables"][1]["set"].get("elem", []) if listed else []
    return {each["elem"]["val"] for each in elements}


def is_healthy():
    return b"\ntocsin_healthy 1" in urllib.request.urlopen("http://127.0.0.1:9469").read()


class Soak:
    def __init__(self, stack, seed):
        self.stack, self.rng, self.guessers, self.expected = stack, random.Random(seed), 0, set()
        self.heard, self.hook_is_up, self.waits = {}, True, {}
        Path("step").write_bytes(bytes(8))
        with Path("step").open("r+b") as file:
            self.step, real = mmap.mmap(file.fileno(), 8), time.time
        time.time = lambda: real() + struct.unpack("d", self.step)[0]
        Path("main.yaml").write_text(REDIS + "webhook: http://127.0.0.1:8080")
        Path("peer.yaml").write_text(REDIS + "metrics: null\nnftables: {table: tocsin_peer}")
        for name in (LOG, Path("quiet.log")):
            name.touch()
        self.serve()
        self.redis = self.start_redis()
        self.watch("quiet.log", "--config", "peer.yaml", "--state", "peer", "--decisions", "peer.jsonl")
        self.watcher = self.start_watcher()

    def serve(soak):
        class Hook(BaseHTTPRequestHandler):
            def do_POST(self):
                body, up = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), soak.hook_is_up
                soak.heard |= {self.headers["Idempotency-Key"]: body} if up else {}
                self.send_response(200 if up else 503)
                self.end_headers()

            def log_message(self, *_):
                pass

        threading.Thread(target=HTTPServer(("127.0.0.1", 8080), Hook).serve_forever, daemon=True).start()

    def spawn(self, *command, **options):
        process = self.stack.enter_context(subprocess.Popen(command, **options))
        self.stack.callback(process.kill)
        return process

    def start_redis(self):
        flags = ["--bind", "127.0.0.1", "--appendonly", "yes", "--appendfsync", "always"]
        return self.spawn("redis-server", *flags, stdout=subprocess.DEVNULL)

    def watch(self, *arguments):
        with tempfile.NamedTemporaryFile(dir=".", suffix=".err", delete=False) as said:
            process = self.spawn(
                sys.executable, "-c", LAUNCH, "watch", "policy.json", *arguments, "--enforce", stderr=said
            )
        until("a start", lambda: "watching" in Path(said.name).read_text() or process.poll() is not None, 300)
        assert process.poll() is None, Path(said.name).read_text()
        return process

    def start_watcher(self):
        return self.watch(
            LOG, "--config", "main.yaml", "--state", DISK / "state", "--decisions", DISK / "out.jsonl"
        )

    def guess(self, count=3):
        """New guessers, each with one burst."""
        for _ in range(count):
            self.guessers += 1
            host, network = divmod(self.guessers, 512)  # far apart, so that no range is blocked
            self.expected.add(source := f"198.{18 + network // 256}.{network % 256}.{1 + host}")
            now = datetime.fromtimestamp(time.time(), UTC).isoformat()
            with LOG.open("a") as file:
                file.write(
                    f"{now} web1 sshd[{self.guessers}]: Failed password for root from {source} port 1 ssh2\n"
                    * 9
                )

    def protected(self, table="tocsin"):
        with suppress(AssertionError):
            until(table, lambda: kernel(table) == self.expected)
        assert kernel(table) == self.expected, f"{table} is wrong about {kernel(table) ^ self.expected}"

    def alarm(self, fault, words):
        """Wait for health to tell of a fault, in its metrics or through the webhook."""
        known, struck = set(self.heard), time.monotonic()

        def told():
            news = [
                body["note"]
                for key, body in list(self.heard.items())
                if key not in known and body["kind"] == "health"
            ]
            return (not self.hook_is_up or any(words in note for note in news)) and not is_healthy()

        def wait():
            until(f"an alarm on {fault}", told)
            self.waits.setdefault(fault, []).append(time.monotonic() - struck)

        return wait

    def unblock(self):
        source = self.rng.choice(sorted(self.expected))
        with State(DISK / "state") as state:
            state.unblock(source)
        self.expected.remove(source)

    def kill(self):
        self.guess(20)
        time.sleep(self.rng.uniform(0, 0.15))
        self.watcher.kill()
        self.watcher.wait()
        with State(DISK / "state") as state:
            assert not state.status()["running"]
        self.rotate()
        self.watcher = self.start_watcher()

    def rotate(self):
        self.guess()
        how, copy = self.rng.randrange(3), Path(f"auth.log-{20260000 + self.guessers}")
        if how:
            LOG.rename(copy)
        else:
            copy.write_bytes(LOG.read_bytes())
        LOG.write_text("")
        if how == 2:
            Path(f"{copy}.gz").write_bytes(gzip.compress(copy.read_bytes()))
            copy.unlink()

    def flush(self):
        told = self.alarm("a flush", "put right")
        subprocess.run(
            ["nft", self.rng.choice(["flush ruleset", "flush set inet tocsin block4"])], check=True
        )
        self.guess()
        told()

    def clock_step(self):
        seconds = struct.unpack("d", self.step)[0]
        self.step[:] = struct.pack("d", seconds + self.rng.uniform(600, 3600) * (-1 if seconds >= 0 else 1))

    def full_disk(self):
        told = self.alarm("a full disk", "cannot save")
        with suppress(OSError), (DISK / "filler").open("wb", 0) as file:
            while file.write(bytes(4096)):
                pass
        self.guess(40)
        self.protected()
        until(
            "the state to fill its last page", lambda: self.guess(5) or time.sleep(0.1) or not self.can_save()
        )
        told()
        self.unblock()
        self.protected()
        self.rng.choice([self.watcher.terminate, self.watcher.kill])()
        self.watcher.wait()
        self.watcher = self.start_watcher()
        self.guess()
        self.protected()
        (DISK / "filler").unlink()
        until("saving", self.can_save)

    def can_save(self):
        with State(DISK / "state") as state:
            return {block.source for block in state.blocks()} == self.expected

    def no_redis(self):
        told = self.alarm("no Redis", "alone")
        self.redis.kill()
        self.guess()
        self.protected()
        self.unblock()
        told()
        self.redis = self.start_redis()

    def no_webhook(self):
        self.hook_is_up = False
        self.guess()
        with State(DISK / "state") as state:
            wait = until("an alarm on the webhook", lambda: "webhook failed" in str(state.status()["faults"]))
        self.waits.setdefault("no webhook", []).append(wait)
        self.hook_is_up = True

    def no_log(self):
        told = self.alarm("no log", "does not exist")
        LOG.rename(f"auth.log-{30000000 + self.guessers}")
        told()
        LOG.touch()

    def run(self, rounds):
        faults = [self.kill, self.rotate, self.flush, self.clock_step, self.full_disk]
        faults += [self.no_redis, self.no_webhook, self.no_log]
        self.guess(10)
        for number in range(rounds):
            if not number % len(faults):
                self.rng.shuffle(faults)
            self.protected()
            faults[number % len(faults)]()
            self.guess()
            self.protected()
            self.protected("tocsin_peer")
            until(
                "the webhook", lambda: self.expected <= {body["source"] for body in list(self.heard.values())}
            )
        self.agree()

    def agree(self):
        self.watcher.terminate()
        assert self.watcher.wait() == 0
        with State(DISK / "state") as state, State("peer") as peer:
            records = {r.id: json.loads(r.to_json()) for r, _ in state.alarms(10**9)}
            for own in (state, peer):
                assert {block.source for block in own.blocks()} == self.expected
        assert kernel("tocsin") == kernel("tocsin_peer") == self.expected
        lines = [json.loads(line) for line in (DISK / "out.jsonl").read_text().splitlines()]
        written = Counter((line["id"], line["time"], line["source"]) for line in lines)
        assert all(written[own["id"], own["time"], own["source"]] == 1 for own in records.values())
        assert max(Counter(line["source"] for line in lines if line["action"] == "block").values()) == 1
        assert all(record in self.heard.values() for record in records.values() if record["deliver"])
        blocked = [record["source"] for record in records.values() if record["action"] == "block"]
        assert len(blocked) == len(set(blocked))
        assert self.expected <= set(blocked)


def main(rounds=48, seed=0):
    subprocess.run(
        "ip link set lo up && mkdir disk && mount -t tmpfs -o size=32m none disk", shell=True, check=True
    )
    example = Path(tocsin.__file__).parent / "examples" / "watch" / "synthetic-auth.log"
    learn(example, per="source", block_for="1d").save("policy.json")
    with ExitStack() as stack:
        stack.callback(subprocess.run, ["umount", "--lazy", "disk"])
        try:
            (soak := Soak(stack, seed)).run(rounds)
        except BaseException:
            print(
                *(path.read_text()[-1500:] for path in sorted(Path().glob("*.err"), key=os.path.getmtime)),
                sep="\n",
            )
            raise
    print(
        f"{rounds} rounds, {soak.guessers} guessers: the kernel, the state, the file, the webhook and the peer agree"
    )
    for fault, waits in soak.waits.items():
        print(f"{fault}: health told of all {len(waits)}, within {max(waits):.1f} s")


if __name__ == "__main__":
    if "TOCSIN_SOAK_INSIDE" not in os.environ:
        inside = {"TOCSIN_SOAK_INSIDE": "1", "PATH": f"{os.environ['PATH']}:/usr/sbin", "no_proxy": "*"}
        os.execvpe(
            "unshare",
            ["unshare", "--map-root-user", "--net", "--mount", sys.executable, *sys.argv],
            os.environ | inside,
        )
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*map(int, sys.argv[1:]))
