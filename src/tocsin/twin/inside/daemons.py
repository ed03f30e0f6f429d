"""Real sshd, nginx and Redis, as an ordinary user on a read-only file system, with throwaway accounts."""

import ctypes
import socket
import subprocess
import time
from functools import partial
from pathlib import Path

import asyncssh

from tocsin.core.errors import TocsinError
from tocsin.core.system import programs
from tocsin.twin.inside import linux
from tocsin.twin.inside.network import PORTS, Network
from tocsin.twin.plan import PAGES, RIGHT, TARGET, WEAK, account, page
from tocsin.twin.scenario import Host, Scenario

FOLDER, OWN = Path("/run/twin"), Path("/run/host")  # each host sees its own folder at OWN
UID = 1000
NO_TIME = b"[-]"  # where the collector puts the scenario's time

SSHD = f"""
HostKey {FOLDER}/host-key
PidFile none
UsePAM no
PasswordAuthentication yes
PubkeyAuthentication no
KbdInteractiveAuthentication no
AddressFamily inet
MaxStartups 1000
MaxSessions 0
LoginGraceTime 30
"""
TEMPORARY_PATHS = " ".join(
    f"{kind}_temp_path {OWN}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
)
_NGINX = f"""
daemon off;
master_process off;
pid {OWN}/nginx.pid;
events {{}}
http {{
    {TEMPORARY_PATHS}
    log_format twin '$remote_addr - - {NO_TIME.decode()} "$request" $status $body_bytes_sent "-" "$http_user_agent"';
    access_log syslog:server=unix:{OWN}/log,nohostname twin;
    log_not_found off;
    server {{ listen 80; root {FOLDER}/pages; }}
}}
"""


def hashed(password: str) -> str:
    crypt = ctypes.CDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    return str(crypt(password.encode(), b"$5$rounds=1000$twin$").decode())


def furnish(scenario: Scenario) -> None:
    """Hide the machine's /run, /dev and accounts behind the twin's own."""
    linux.tmpfs("/run")
    devices = Path("/run/dev")
    for folder in (FOLDER / "pages", OWN, devices):
        folder.mkdir(parents=True)
    linux.tmpfs(devices)
    (devices / "shm").mkdir()
    (devices / "log").symlink_to(OWN / "log")
    (devices / "fd").symlink_to("/proc/self/fd")
    (devices / "stdin").symlink_to("/proc/self/fd/0")
    for name in ("null", "zero", "random", "urandom"):
        (devices / name).touch()
        linux.bind(f"/dev/{name}", devices / name)
    linux.move(devices, "/dev")

    # An unprivileged sshd can only become itself, so all accounts share one user id.
    hashes = {account(client): hashed(RIGHT) for client in range(scenario.clients.count)}
    hashes |= {TARGET: hashed(WEAK), "root": hashed(WEAK + RIGHT), "sshd": "*"}
    accounts = {
        "passwd": "".join(f"{name}:x:{UID * (name != 'root')}:{UID}::/:/bin/false\n" for name in hashes),
        "shadow": "".join(f"{name}:{digest}:::::::\n" for name, digest in hashes.items()),
        "group": f"root:x:0:\nusers:x:{UID}:\n",
    }
    for name, text in accounts.items():
        (FOLDER / name).write_text(text)
        linux.bind(FOLDER / name, f"/etc/{name}")

    (FOLDER / "host-key").touch(0o600)
    (FOLDER / "host-key").write_bytes(asyncssh.generate_private_key("ssh-ed25519").export_private_key())
    # From OpenSSH 9.8 sshd has a defence of its own, which would cloud the comparison.
    penalises = b"persourcepenalties" in Path(programs.find("sshd", "openssh-server")).read_bytes()
    (FOLDER / "sshd.conf").write_text(SSHD + "PerSourcePenalties no\n" * penalises)
    (FOLDER / "nginx.conf").write_text(_NGINX)
    for number in range(PAGES):
        (FOLDER / "pages" / page(number).lstrip("/")).write_text(f"<h1>Page {number}</h1>\n" * 50)


def _confine(host: Host, groups: list[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text("0")
    linux.unshare(linux.MOUNTS)
    linux.bind(FOLDER / "hosts" / host.name, OWN)
    if (OWN / "shadow").exists():
        linux.bind(OWN / "shadow", "/etc/shadow")
    linux.set_read_only("/", True)
    for writable in (OWN, "/proc"):
        linux.set_read_only(writable, False)
    linux.unshare(linux.USERS)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{UID} 0 1"), ("gid_map", f"{UID} 0 1")):
        Path("/proc/self", name).write_text(text)


def start(network: Network, groups: dict[str, list[Path]]) -> dict[str, socket.socket]:
    """Start every host's services, wait until they listen, and return each host's syslog socket."""
    commands = {
        "sshd": [programs.find("sshd", "openssh-server"), "-D", "-r", "-f", f"{FOLDER}/sshd.conf"],
        "nginx": ["nginx", "-e", "stderr", "-c", f"{FOLDER}/nginx.conf"],
        "redis": ["redis-server", "--protected-mode", "no", "--save", "", "--hz", "1", "--dir", str(OWN)],
    }
    linux.sysctl("net.unix.max_dgram_qlen", 4096)
    syslogs, started = {}, []
    for host in (host for host in network.scenario.hosts if host.services):
        (folder := FOLDER / "hosts" / host.name).mkdir(parents=True, exist_ok=True)
        syslogs[host.name] = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        syslogs[host.name].bind(str(folder / "log"))
        confine = partial(_confine, host, groups.get(host.name, []))
        for service in set(host.services):
            with (
                linux.within(network.hosts[network.scenario.address(host)]),
                (folder / service).open("w") as said,
            ):
                process = subprocess.Popen(
                    commands[service], stdin=subprocess.DEVNULL, stdout=said, stderr=said, preexec_fn=confine
                )
            started.append((host, service, process))
    deadline = time.monotonic() + 60
    for host, service, process in started:
        while process.poll() is None and time.monotonic() < deadline and not _listens(process.pid, service):
            time.sleep(0.005)
        if process.poll() is not None or not _listens(process.pid, service):
            why = (FOLDER / "hosts" / host.name / service).read_text().strip()
            raise TocsinError(
                f"{service} did not start on {host.name}: {why or 'its limits may be too tight'}"
            )
    return syslogs


def syslog_text(syslog: socket.socket) -> bytes:
    """The next message, without its priority and its time."""
    return syslog.recv(8192).partition(b">")[2][len("Jan  1 00:00:00 ") :].rstrip(b"\n\0")


def _listens(process: int, service: str) -> bool:
    try:
        return f":{PORTS[service]:04X} 00000000:0000 0A" in Path(f"/proc/{process}/net/tcp").read_text()
    except OSError:
        return False  # it has just ended
