from datetime import UTC, datetime

import pytest

from tocsin.logs import LogReader, ReadOptions
from tocsin.respond import Engine
from tocsin.respond.guards import GuardSettings
from tocsin.respond.policy.builtin import builtin_policy

START = 1_773_046_800


class Log:
    """Lines of a web and an sshd log, each at so many seconds from the start."""

    def __init__(self):
        self.lines = []

    def request(self, at, source, target="/", status=200, user="-", agent="curl/8", chain="-", referrer="-"):
        time = datetime.fromtimestamp(START + at, UTC)
        line = target if " " in target or "\\" in target else f"GET {target}"
        headers = f'"{referrer}" "{agent}" "{chain}"'
        self.lines.append(
            (at, f'{source} - {user} [{time:%d/%b/%Y:%T %z}] "{line} HTTP/1.1" {status} 1 {headers}')
        )

    def syslog(self, at, program, message):
        self.lines.append(
            (
                at,
                f"{datetime.fromtimestamp(START + at, UTC).isoformat()} h {program}[{len(self.lines)}]: {message}",
            )
        )

    def ssh(self, at, source, user="root", login=False):
        self.syslog(
            at, "sshd", f"{'Accepted' if login else 'Failed'} password for {user} from {source} port 1 ssh2"
        )

    def guess(self, at, source, times=3):
        for n in range(times):
            self.ssh(at + n, source)

    @property
    def text(self):
        return "".join(f"{line}\n" for _, line in sorted(self.lines, key=lambda pair: pair[0]))

    @property
    def events(self):
        return LogReader("log", ReadOptions(tz="UTC")).feed(self.text.encode())

    def decisions(self, policy=None, size=10**6, **settings):
        engine = Engine(policy or builtin_policy(), settings=GuardSettings(**settings))
        return [d for part in self.events.iter_slices(size) for d in engine.step(part)] + engine.finish()

    def blocked(self, policy=None, **settings):
        """The second of each source's first block."""
        found = reversed(self.decisions(policy, **settings))
        return {d.source: d.seconds - START for d in found if d.action == "block"}


@pytest.fixture
def log():
    return Log()


@pytest.fixture
def new_log():
    return Log
