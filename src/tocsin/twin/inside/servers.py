"""The loop's hosts: their disks, the weaknesses planted there, and real requests between them."""

import asyncio
import math
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import asyncssh
import numpy as np

from tocsin.twin.inside import daemons
from tocsin.twin.inside.daemons import FOLDER, OWN
from tocsin.twin.inside.gateway import STORE, STORE_PORT, Gateway
from tocsin.twin.inside.network import PORTS
from tocsin.twin.inside.traffic import SSH_OPTIONS
from tocsin.twin.loop.messages import MODSECURITY, RULES
from tocsin.twin.loop.site import Site
from tocsin.twin.plan import TARGET
from tocsin.twin.scenario import Scenario

PATIENCE = 60.0  # real seconds. Nothing is dropped in silence, so only a broken twin waits this long
ODD_PAGE = "/notes.log"  # harmless, though the IDS distrusts its extension
_NGINX = f"""
load_module {MODSECURITY};
daemon off;
master_process off;
pid {OWN}/nginx.pid;
events {{}}
http {{
    {daemons.TEMPORARY_PATHS}
    access_log syslog:server=unix:{OWN}/log,nohostname;
    error_log syslog:server=unix:{OWN}/log,nohostname info;
    log_not_found off;
    modsecurity on;
    modsecurity_rules_file {FOLDER}/ids.conf;
    server {{ listen 80; root {OWN}/www; }}
}}
"""
# The status engine would call home.
_IDS = f"""
SecStatusEngine Off
SecRuleEngine DetectionOnly
SecAuditEngine Off
SecAction "id:900990,phase:1,nolog,pass,setvar:tx.crs_setup_version=334"
{"".join(f"Include {next(RULES.glob(f'REQUEST-{n}-*.conf'), n)}{chr(10)}" for n in (901, 911, 913, 920, 921, 930))}
"""


def hiding_place(number: int) -> str:
    """A page at which a key might have been left. The IDS knows half of them."""
    return f"/deploy-{number}.{'bak' if number % 2 else 'txt'}"


def weak_password(number: int) -> str:
    return f"summer{2000 + number}"


class _Guesser(asyncssh.SSHClient):
    def __init__(self, passwords: Iterable[str]):
        self.passwords, self.last = iter(passwords), ""

    def password_auth_requested(self) -> str | None:
        self.last = next(self.passwords, "")
        return self.last or None


class Servers:
    """A host's weakness hides among `places[host]` passwords, pages or keys: the more vulnerable, the fewer.

    A request raises ConnectionError if the firewall refuses it.
    """

    def __init__(self, site: Site):
        daemons.furnish(Scenario())
        (FOLDER / "sshd.conf").write_text(
            f"PubkeyAuthentication yes\nStrictModes no\nAuthorizedKeysFile {OWN}/authorized\n"
            + (FOLDER / "sshd.conf").read_text()
        )
        (FOLDER / "nginx.conf").write_text(_NGINX)
        (FOLDER / "ids.conf").write_text(_IDS)
        self.site, self.gateway, self._loop = site, Gateway(site), asyncio.new_event_loop()
        self.disks = [FOLDER / "hosts" / host.name for host in self.gateway.scenario.hosts]
        for disk in self.disks:
            (disk / "www").mkdir(parents=True)
            (disk / "www" / ODD_PAGE[1:]).write_text("Nothing new.\n")
            (disk / "shadow").write_text(f"{TARGET}:{daemons.hashed(os.urandom(8).hex())}:::::::\n")
        self._syslogs = daemons.start(self.gateway, {})
        self._store = self.gateway.socket(STORE)
        self._store.bind((STORE, STORE_PORT))
        self._store.listen()
        self._store.settimeout(PATIENCE)
        hosts = site.network.hosts
        self.places = [math.ceil(4 / max(host.vulnerability or 0, 0.01)) for host in hosts]
        self.passwords, self.keys, self.tokens = [""] * len(hosts), [""] * len(hosts), [0] * len(hosts)

    def rotate(self, host: int, rng: np.random.Generator) -> None:
        """Give a host new credentials. Its owners' habits stay, so they plant the same weakness again."""
        disk, weakness = self.disks[host], self.site.network.hosts[host].weakness
        place, token = int(rng.integers(self.places[host])), self.tokens[host] + 1
        place = (place + (weak_password(place) == self.passwords[host])) % self.places[host]
        password = weak_password(place) if weakness == "password" else rng.bytes(8).hex()
        self.passwords[host], self.tokens[host] = password, token
        (disk / "shadow").write_text(f"{TARGET}:{daemons.hashed(password)}:::::::\n")
        for page in (*disk.glob("www/app-*"), *disk.glob("www/deploy-*")):
            page.unlink()
        (disk / "www" / f"app-{token}").write_text("Welcome.\n")
        if weakness == "key":
            key = asyncssh.generate_private_key("ssh-ed25519")
            self.keys[host] = key.export_private_key().decode()
            (disk / "www" / hiding_place(place)[1:]).write_text(self.keys[host])
            (disk / "authorized").write_bytes(key.export_public_key())
        if "redis" in (self.site.network.hosts[host].services or ()):
            stored = f"app-{token} welcome" + f" setting-{place} {password}" * (weakness == "redis")
            self.redis(self.site.addresses[host], "127.0.0.1", f"FLUSHALL\r\nMSET {stored}")
        if weakness == "reuse":
            saved = "\n".join([password, *(f"expired-{k}" for k in range(self.places[host] // 2 - 1))])
            for source in self.site.flows.source[self.site.flows.target == host]:
                if source < len(self.passwords):
                    self.saved_logins(source, host).write_text(saved)

    def saved_logins(self, source: int, host: int) -> Path:
        """The file in which one host keeps the passwords that have been used on another."""
        return self.disks[source] / f"logins-{host}"

    def connect(self, source: str, target: str, port: int) -> socket.socket:
        link = self.gateway.socket(source)
        link.settimeout(PATIENCE)
        try:
            link.connect((target, port))
        except OSError:
            link.close()
            raise
        return link

    def knock(self, source: str, target: str, port: int) -> None:
        with suppress(ConnectionError), self.connect(source, target, port) as link:
            link.shutdown(socket.SHUT_WR)
            _rest(link)

    def _exchange(self, source: str, target: str, service: str, request: str) -> str:
        with self.connect(source, target, PORTS[service]) as link:
            link.sendall(request.encode())
            return _rest(link).decode()

    def fetch(self, source: str, target: str, page: str, agent: str = "Mozilla/5.0") -> str | None:
        headers = f"Host: site\r\nUser-Agent: {agent}\r\nAccept: */*\r\nConnection: close"
        reply = self._exchange(source, target, "nginx", f"GET {page} HTTP/1.1\r\n{headers}\r\n\r\n")
        return reply.partition("\r\n\r\n")[2] if reply.startswith("HTTP/1.1 200") else None

    def redis(self, source: str, target: str, command: str) -> str | None:
        reply = self._exchange(source, target, "redis", f"{command}\r\nQUIT\r\n").split()
        return reply[1] if reply[0] != "$-1" else None

    def log_in(self, source: str, target: str, secrets: list[str]) -> str | None:
        """Try one key, or some passwords, on one connection. Returns the one that worked."""
        keyed, client = secrets[0].startswith("-----"), _Guesser(secrets)
        own = {"client_keys": [secrets[0].encode()], "preferred_auth": "publickey"} if keyed else {}

        async def attempt(link: socket.socket) -> str | None:
            options = {"username": TARGET, "client_factory": lambda: client, **SSH_OPTIONS, **own}
            with suppress(asyncssh.PermissionDenied):
                async with asyncssh.connect(sock=link.dup(), **options):
                    return secrets[0] if keyed else client.last
            return None

        with self.connect(source, target, PORTS["sshd"]) as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            worked = self._loop.run_until_complete(attempt(link))
            with suppress(OSError):  # sshd hangs up after its last line, which belongs to this step
                link.shutdown(socket.SHUT_WR)
                _rest(link)
        return worked

    def upload(self, source: str, size: int) -> None:
        with self.connect(source, STORE, STORE_PORT) as link, self._store.accept()[0] as taken:
            link.sendall(bytes(size))
            link.close()
            _rest(taken)

    def lines(self) -> Iterable[str]:
        """What the daemons and the gateway have said since the last call, each line after its host's name."""
        for name, syslog in zip([*self.site.names, "decoy"], self._syslogs.values(), strict=True):
            with suppress(BlockingIOError):
                while True:
                    yield f"{'-'.join(name.split())} {daemons.syslog_text(syslog).decode(errors='replace')}"
        yield from (f"gateway nftables: {line}" for line in self.gateway.readings())


def _rest(link: socket.socket) -> bytes:
    return b"".join(iter(lambda: link.recv(65536), b""))
