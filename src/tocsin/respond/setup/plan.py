"""The files that would set this server up, and a replay of its last days under them."""

import re
import shlex
import sys
import tempfile
import time
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import polars as pl
import yaml

from tocsin.core.errors import TocsinError
from tocsin.core.files import write_text
from tocsin.core.system import programs
from tocsin.core.units import DAY
from tocsin.logs import ReadOptions, no_events
from tocsin.logs.files import read_log
from tocsin.respond.decider import Decision
from tocsin.respond.engine import Engine
from tocsin.respond.guards import GuardSettings
from tocsin.respond.policy.builtin import BUILTIN, builtin_policy
from tocsin.respond.setup import machine
from tocsin.respond.setup.jails import Jails, read_jails

CONFIG, FORMATS, UNIT = (
    "/etc/tocsin/watch.yaml",
    "/etc/tocsin/formats.yaml",
    "/etc/systemd/system/tocsin.service",
)
JAIL = "etc/fail2ban/jail.local"


@dataclass(frozen=True)
class Setup:
    """`logs` says what each holds, `files` is the text of each file to write, and `left` is for the user to settle."""

    root: Path
    logs: dict[str, str]
    protect: list[str]
    files: dict[str, str]
    left: list[str]
    decisions: list[Decision] = field(repr=False)

    def write(self, overwrite: bool = False) -> list[Path]:
        """Write the files. Nothing is written if one is there with other content, unless `overwrite` is set."""
        texts = {self.root / name.lstrip("/"): text for name, text in self.files.items()}
        for path, text in texts.items():
            if path.exists() and path.read_text(errors="replace") != text and not overwrite:
                raise TocsinError(
                    "it is there already, with other content. Add --overwrite to replace it", path
                )
        for path, text in texts.items():
            write_text(path, text)
        return list(texts)


def plan_setup(
    root: Path = Path("/"), jail: Path | None = None, days: float = 7, tz: str | None = None
) -> Setup:
    """Look at the machine whose files lie under `root`, and change nothing."""
    jail = jail or (root / JAIL if (root / JAIL).is_file() else None)
    jails = read_jails(jail) if jail else Jails()
    left, user = list(jails.left), machine.connected_from()
    if user is None:
        left.append("found no SSH connection to protect; list your own addresses under `protect`")
    protect = GuardSettings(protect=[*filter(None, [user]), *jails.protect]).protect
    names = _choose(machine.find_logs(root), jails.logs, root, left)
    texts = {
        CONFIG: "# See docs/reference/watch.md for the other keys.\n" + yaml.safe_dump({"protect": protect})
    }
    with tempfile.TemporaryDirectory(prefix="tocsin-") as folder:
        if jails.formats:
            texts[FORMATS] = yaml.safe_dump(jails.formats, sort_keys=False, width=1000)
            write_text(Path(folder, "formats.yaml"), texts[FORMATS])
        options = ReadOptions(f"{folder}/formats.yaml" if jails.formats else None, tz)
        since, logs, tables = time.time() - days * DAY, {}, [no_events()]
        for name in names:
            try:
                paths = (
                    _journal(root, since, Path(folder))
                    if name == machine.JOURNAL
                    else _files(name, root, since)
                )
                logs[name], events = _read(paths, options, since)
                tables.append(events)
            except (TocsinError, OSError) as error:
                left.append(f"{name} is left out: {error}")
    if not logs:
        raise TocsinError("found no log to follow. " + "; ".join(left))
    engine = Engine(builtin_policy(), settings=GuardSettings(protect=protect))
    decisions = engine.step(pl.concat(tables).sort("time", maintain_order=True)) + engine.finish()
    flags = [*(["--format", FORMATS] if jails.formats else []), *(["--tz", tz] if tz else [])]
    return Setup(root, logs, protect, texts | {UNIT: _unit(list(logs), flags)}, left, decisions)


def _choose(found: list[str], jailed: list[str], root: Path, left: list[str]) -> list[str]:
    """Add the jails' logs, but none whose lines another already has: each failure would count twice."""
    chosen = list(found)
    for name in jailed:
        paths = set(machine.files_of(name, root))
        if name == machine.JOURNAL or not paths:
            if name != machine.JOURNAL and machine.JOURNAL not in chosen:
                left.append(f"logpath {name}: there is no such file")
        elif not paths <= {path for other in chosen for path in machine.files_of(other, root)}:
            chosen.append(name)
    if machine.JOURNAL in jailed and machine.journal_folder(root):
        chosen = [machine.JOURNAL, *(name for name in chosen if name != machine.JOURNAL)]
    repeated = {machine.JOURNAL: "auth.log|secure|messages|syslog|mail.?log", "/var/log/syslog": "mail.log"}
    for name, others in repeated.items():
        chosen = [n for n in chosen if name not in chosen or not re.fullmatch(f"/var/log/({others})", n)]
    return chosen


def _files(name: str, root: Path, since: float) -> list[Path]:
    """A log's files, with the rotated copies that reach into the last days."""
    copies = (path for end in (".[0-9]*", "-[0-9]*") for path in machine.files_of(name + end, root))
    return machine.files_of(name, root) + [path for path in copies if path.stat().st_mtime > since]


def _journal(root: Path, since: float, folder: Path) -> list[Path]:
    command = [programs.find("journalctl", "systemd"), "--all", "--output=json", f"--since=@{since:.0f}"]
    fields = (
        "--output-fields=MESSAGE,SYSLOG_IDENTIFIER,CONTAINER_NAME,_COMM,_UID,_PID,_HOSTNAME,_SYSTEMD_SLICE"
    )
    text = programs.output([*command, fields, f"--directory={machine.journal_folder(root)}"], timeout=300)
    write_text(folder / "journal", text)
    return [folder / "journal"]


def _read(paths: list[Path], options: ReadOptions, since: float) -> tuple[str, pl.DataFrame]:
    paths = [path for path in paths if path.stat().st_size]
    recent = pl.col("time").dt.epoch("s") >= since
    tables = [no_events()]
    for (
        path
    ) in paths:  # one by one, since the user's filters are each for one log, and need not match the others
        tables += [batch.filter(recent) for batch in read_log(path, options)]
    counts = (events := pl.concat(tables))["service"].value_counts(sort=True).rows()
    return ", ".join(f"{count:,} of {service}" for service, count in counts) or "none", events


def _unit(logs: list[str], flags: list[str]) -> str:
    """The example unit, with this machine's command."""
    template = files("tocsin").joinpath("examples/watch/tocsin.service").read_text()
    program = [sys.executable, "-m", "tocsin"]
    command = [*program, "watch", BUILTIN, *logs, *flags, "--adapt", "--config", CONFIG]
    command += ["--state", "/var/lib/tocsin", "--decisions", "/var/log/tocsin/decisions.jsonl"]
    unit = template[template.index("[Unit]") :].replace("/opt/tocsin/bin/tocsin", shlex.join(program))
    line = shlex.join(command).replace("%", "%%").replace("$", "$$")
    unit = re.sub(r"(?m)^ExecStart=(?:.*\\\n)*.*", lambda _: f"ExecStart={line}", unit)
    if logs != [machine.JOURNAL]:  # each daemon's file belongs to another group
        unit = re.sub(r"# To read log files.*\n", "", unit).replace(
            "=CAP_NET_ADMIN", "=CAP_NET_ADMIN CAP_DAC_READ_SEARCH"
        )
    if sys.prefix.startswith(("/home/", "/root/")):
        unit = unit.replace("ProtectHome=yes", "ProtectHome=read-only")
    return "# It starts as a dry run. Add --enforce to ExecStart once its decisions look right.\n" + unit
