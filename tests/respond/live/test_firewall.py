"""`watch --enforce` against real nftables, between two network namespaces that each test makes."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tocsin.console import server, tokens
from tocsin.respond import learn

SERVER, GATEWAY, GUESSER, USER = (f"192.0.2.{k}" for k in (1, 2, 7, 8))
SERVER6, GUESSER6, NEIGHBOUR6, USER6 = "2001:db8:1::1", "2001:db8:2::7", "2001:db8:2::8", "2001:db8:3::7"
LISTEN = """
import socket, sys
server = socket.create_server(("::", 2222), family=socket.AF_INET6, dualstack_ipv6=True, backlog=999)
print(flush=True)
sys.stdin.read()
"""
CONNECT = """
import socket, sys
for source in sys.argv[3:]:
    try:
        socket.create_connection((sys.argv[1 + (":" in source)], 2222), 0.3, (source, 0)).close()
        print(source)
    except TimeoutError:
        pass
"""


class Network:
    def __init__(self, stack, folder, sshd):
        self.stack, self.folder, self.sshd = stack, folder, sshd
        hold = ["sh", "-c", "echo; exec cat"]
        self.server = self.enter(self.start("unshare", "--user", "--map-root-user", "--net", *hold))
        outside = self.start(*self.server, "unshare", "--net", *hold)
        self.clients = self.enter(outside)
        self.ip(
            self.server,
            f"link add name in0 type veth peer name out0 netns {outside.pid}",
            f"addr add {SERVER}/24 dev in0",
            f"addr add {SERVER6}/32 dev in0 nodad",
            "link set in0 up",
            f"route add default via {GATEWAY}",
        )
        self.ip(
            self.clients,
            *(f"addr add {address}/24 dev out0" for address in (GATEWAY, GUESSER, USER)),
            *(f"addr add {address}/32 dev out0 nodad" for address in (GUESSER6, NEIGHBOUR6, USER6)),
            "link set out0 up",
        )
        self.start(*self.server, sys.executable, "-c", LISTEN)
        while len(self.reach(USER, USER6)) < 2:  # neighbour discovery takes a moment
            pass
        (folder / "auth.log").touch()

    def start(self, *command, **more):
        """Start a program, and wait for its first line."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = self.stack.enter_context(
            subprocess.Popen(command, cwd=self.folder, text=True, **pipes, **more)
        )
        self.stack.callback(process.kill)
        process.first = process.stdout.readline()
        return process

    @staticmethod
    def enter(process):
        assert process.first == "\n", process.first
        return ["nsenter", "--target", str(process.pid), "--user", "--net", "--preserve-credentials"]

    def run(self, *command, **more):
        return subprocess.check_output(command, cwd=self.folder, text=True, **more)

    def ip(self, where, *lines):
        self.run(*where, "ip", "-batch", "-", input="\n".join(lines))

    def reach(self, *sources):
        return self.run(*self.clients, sys.executable, "-Sc", CONNECT, SERVER, SERVER6, *sources).split()

    def watch(self, policy):
        policy.save(self.folder / "policy.json")
        command = ["watch", "policy.json", "auth.log", "--state", "state", "--enforce", "--tz", "UTC"]
        (self.folder / "watch.yaml").write_text("metrics: null")
        self.watcher = self.start(
            *self.server, sys.executable, "-m", "tocsin", *command, "--config", "watch.yaml"
        )
        assert "enforcing" in self.watcher.first

    def guess(self, source, times=6):
        with (self.folder / "auth.log").open("a") as log:
            log.writelines(self.sshd(time.time(), source, "root") for _ in range(times))
        return json.loads(self.watcher.stdout.readline())

    def manage(self, *arguments):
        command = [sys.executable, "-m", "tocsin", "manage", *arguments, "--state", "state", "--json"]
        return json.loads(self.run(*self.server, *command))


@pytest.fixture
def network(need, tmp_path, sshd):
    need("nft", "nftables"), need("ip", "iproute2"), need("nsenter", "util-linux")
    with ExitStack() as stack:
        yield Network(stack, tmp_path, sshd)


def test_blocks_hold_through_a_restart_and_can_be_undone(network, source_policy, need):
    network.watch(source_policy)
    assert [network.guess(source)["enforced"] for source in (GUESSER, GUESSER6)] == [True, True]
    for source in (GATEWAY, SERVER):
        assert network.guess(source)["withheld"] == "the source is this host or its gateway"
    everyone = (GUESSER, GUESSER6, NEIGHBOUR6, GATEWAY, USER, USER6)
    assert network.reach(*everyone) == [GATEWAY, USER, USER6]

    network.watcher.kill()
    network.watcher.wait()
    network.run(*network.server, need("nft", "nftables"), "flush ruleset")  # as a reboot would
    assert network.reach(GUESSER) == [GUESSER]
    network.watch(source_policy)
    assert [block["source"] for block in network.manage("blocks")["blocks"]] == [GUESSER, "2001:db8:2::/64"]
    network.manage("unblock", NEIGHBOUR6)
    assert network.reach(GUESSER, GUESSER6) == [GUESSER6]


CONSOLE = """
import socket, sys
from tocsin.console import app, server
with app.console(".", sys.argv[1]) as console:
    print(flush=True)
    server.make_server(console).run([socket.socket(fileno=int(sys.argv[2]))])
"""


def test_the_console_shows_an_enforcing_watchers_blocks_and_lifts_them(network, source_policy, page):
    network.watch(source_policy)
    for source in (GUESSER, GUESSER6, GATEWAY):
        network.guess(source)
    # The console runs beside the firewall, and the browser reaches it through a socket from out here.
    with server.listen() as listener:
        token, fd = tokens.new_token(), listener.fileno()
        network.start(*network.server, sys.executable, "-c", CONSOLE, token, str(fd), pass_fds=[fd])
        page.goto(tokens.link(server.url_of(listener), token))
    expect(page.locator(".tile b")).to_have_text(["Enforcing", "2", "0 in 60 min"], timeout=60_000)
    assert page.locator(".item", has_text=f"did not block {GATEWAY}").count() == 1
    page.get_by_role("link", name="Blocks", exact=True).click()
    page.locator("tr", has_text=GUESSER).filter(has_text="Failed password").get_by_role("button").click()
    assert network.reach(GUESSER, GUESSER6) == []
    page.locator("dialog").get_by_role("button", name="Unblock").click()
    expect(page.locator("tbody tr")).to_have_count(1, timeout=30_000)
    assert network.reach(GUESSER, GUESSER6) == [GUESSER]

    page.locator("tbody").get_by_role("link").click()
    page.get_by_role("button", name="False alarm").click()
    expect(page.locator(".tile b")).to_have_text(["Enforcing", "0", "1 in 60 min"], timeout=30_000)
    assert network.reach(GUESSER6) == [GUESSER6]
    network.watcher.kill()
    page.locator(".tile.bad", has_text="Dead").wait_for()


def test_a_rate_limit_lets_a_few_through_and_expires(network, server_log):
    network.watch(learn(server_log, per="source", ladder=["rate-limit", "block"], block_for="5s"))
    decision = network.guess(GUESSER, times=4)
    assert decision["action"] == "rate-limit"
    assert len(network.reach(*[GUESSER] * 4)) == 2
    time.sleep(max(0, decision["until"] + 0.5 - time.time()))
    assert len(network.reach(*[GUESSER] * 4)) == 4


RESTORE = """
import time
from tocsin.respond.live.config import Nftables
from tocsin.respond.live.record import InForce
from tocsin.respond.live.sinks.firewall import Firewall

def blocks(sources):
    return [InForce(source, "block", 1, time.time() + 10**7, "nftables") for source in sources]

ours, theirs = Firewall(Nftables(), "a" * 16), Firewall(Nftables(), "b" * 16)
many = blocks(f"10.0.{n >> 8}.{n & 255}" for n in range(3000))
many += blocks(f"2001:db8:9:{n + 1:x}::/64" for n in range(999))
print(ours.reconcile(many), theirs.reconcile(blocks(["10.9.0.0/16"])), ours.reconcile(many), sep="\\n")
print(ours.reconcile(many[1:]), len(ours.held("a" * 16)), theirs.held("b" * 16), sep="\\n")
"""


def test_thousands_are_restored_and_another_watchers_are_left_alone(network):
    assert network.run(*network.server, sys.executable, "-c", RESTORE).splitlines() == [
        "had lost its rules and had lost 3,999 blocks; that is put right",
        "had lost 1 blocks; that is put right",
        "None",
        "held 1 blocks that the state does not; that is put right",
        "3998",
        "[('10.9.0.0/16', 'block')]",
    ]


def test_the_kernel_is_put_right_and_health_says_so(network, source_policy, need, until):
    network.watch(source_policy)
    network.guess(GUESSER)
    network.manage("block", "2001:db8:2::/48", "--for", "1h")
    for damage in ("flush ruleset", "flush table inet tocsin", "add table inet tocsin { flags dormant; }"):
        network.run(*network.server, need("nft", "nftables"), damage)
        until(lambda: '"kind": "health"' in network.watcher.stdout.readline())
        assert network.reach(GUESSER, GUESSER6, USER, USER6) == [USER, USER6]
    with pytest.raises(subprocess.CalledProcessError):
        network.manage("block", "192.0.2.0/24")  # it holds the gateway
