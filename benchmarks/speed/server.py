"""All of `tocsin watch builtin`, start-up included, beside fail2ban-regex on the same sshd, web and mail logs.

python benchmarks/speed/server.py FOLDER [LINES]

The sshd and web logs are real ones from FOLDER, repeated with later times and other addresses. The mail log is
synthetic. fail2ban-regex runs one filter on each, and stops short of deciding or storing anything.
"""

import gzip
import re
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from tocsin.cli.output import table

START = datetime(2025, 1, 1, tzinfo=UTC)
LINE_SECONDS = 2


def repeated(lines, stamp, spelling):
    for copy in count():
        for number, line in enumerate(lines):
            when = START + timedelta(seconds=LINE_SECONDS * (copy * len(lines) + number))
            line = re.sub(stamp, f"{when:{spelling}}", line, count=1)
            yield re.sub(
                r"\b(\d+\.\d+)\.(\d+)(\.\d+)\b",
                lambda m, k=copy: f"{m[1]}.{(int(m[2]) + k) % 256}{m[3]}",
                line,
                count=1,
            )


def mail():
    for n in count():
        when = (START + timedelta(seconds=n)).isoformat()
        guesser, user = f"198.18.{n // 2000 % 256}.{n % 97}", f"203.0.113.{n % 50}"
        yield from (
            f"{when} mx {text}\n"
            for text in (
                f"postfix/smtpd[{n % 30000}]: connect from unknown[{guesser}]",
                f"postfix/smtpd[{n % 30000}]: warning: unknown[{guesser}]: SASL LOGIN authentication failed: UGFzcw",
                f"postfix/smtpd[{n % 30000}]: disconnect from unknown[{guesser}] ehlo=1 auth=0/1 quit=1 commands=2/3",
                f"dovecot: imap-login: Login: user=<u{n % 50}>, method=PLAIN, rip={user}, lip=192.0.2.1, TLS",
            )
        )


def timed(command):
    """Wall and CPU seconds."""
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(data, size=1_000_000):
    def real(*names):
        return [
            line
            for name in names
            for line in gzip.decompress((data / name).read_bytes()).decode().splitlines(True)
        ]

    logs = {
        "sshd": (repeated(real("logs/sshd/rootly_openssh.log.gz"), r"^.{15}", "%b %e %T"), "sshd"),
        "web": (
            repeated(
                real(*(f"web/{s}/test.log.gz" for s in ("blog", "ocean", "wordpress"))),
                r"\d\d/.../\d{4}[:\d]+",
                "%d/%b/%Y:%T",
            ),
            "nginx-botsearch",
        ),
        "mail": (mail(), "postfix[mode=aggressive]"),
    }
    rows = []
    for name, (lines, jail) in logs.items():
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log")
            watch = [
                sys.executable,
                "-m",
                "tocsin",
                "watch",
                "builtin",
                log,
                "--replay",
                "--tz",
                "UTC",
                "--year",
                "2025",
            ]
            log.write_text("".join(islice(lines, 1000)))
            timed(watch)  # so that nothing is left to compile
            log.write_text("".join(islice(lines, size)))
            ours = timed([*watch, "--state", Path(folder, "state"), "--decisions", Path(folder, "decisions")])
            theirs = timed(
                ["fail2ban-regex", "--print-no-missed", "--print-no-ignored", "--usedns=no", log, jail]
            )
            decisions = len(Path(folder, "decisions").read_text().splitlines())
        rows.append([name, size, decisions, *ours, *theirs, round(theirs[0] / ours[0], 1)])
    print(
        table(
            ["log", "lines", "decisions", "watch, s", "CPU s", "fail2ban-regex, s", "CPU s", "speed-up"], rows
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
