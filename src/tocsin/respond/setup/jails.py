"""Carry over a fail2ban configuration: its logs, its ignored addresses, and the filters that Tocsin lacks."""

import configparser
import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError
from tocsin.logs.formats.definition import Definition
from tocsin.respond.setup.machine import JOURNAL

# fail2ban's own filters whose job Tocsin's formats and evidence do.
_COVERED = re.compile(
    "sshd|recidive|dovecot|postfix|exim(-spam)?|vsftpd|proftpd|mysqld-auth|pam-generic|haproxy-http-auth|traefik-auth"
    "|php-url-fopen|nginx-(http-auth|botsearch|bad-request|forbidden)"
    "|apache-(auth|botsearch|nohome|noscript|overflows|shellshock|modsecurity)"
)
_SETTINGS = {
    ("maxretry", "findtime"): "the policy's evidence decides when to block",
    (
        "bantime",
    ): "a block lasts 4 hours, and longer for a repeat offender; `learn --block-for` sets another time",
    (
        "action",
        "banaction",
        "port",
    ): "Tocsin blocks all ports, with nftables; see `commands` for other actions",
    ("ignorecommand",): "list the addresses under `protect`",
}
MOST_NESTING = 5
_PREFIX_LINE = "\0"  # stands for fail2ban's pattern for syslog's header, which Tocsin takes off itself
_REWRITES = (
    (r"\.\*(?=<(?:HOST|ADDR)>)", ".*?"),  # or it would take the start of the address too
    (r"<(?:HOST|ADDR|IP4|IP6)>", r"\\[?<source>\\]?"),
    (r"<F-(?:ALT_)?USER[0-9]*>", "(?P<user>"),
    (r"<F-(?:CONTENT|PORT|ID)>|\(\?P<(?!user>)\w+>", "(?:"),
    (r"</F-\w+>", ")"),
    (r"\\\[\\?\]", r"\\[[^\\]]*\\]"),  # fail2ban cuts the time out of a line before it matches
    (r"\\([<>])", r"\1"),
    (r"\\Z", "$"),
    (r"\{,", "{0,"),
    (r"(?<!\\)(\[\^?\]?(?:\\.|[^\]\[\\])*)\[", r"\1\\["),  # Python allows a bare [ in a class
)


@dataclass
class Jails:
    """`left` says what could not be carried over, and why."""

    logs: list[str] = field(default_factory=list)
    protect: list[str] = field(default_factory=list)
    formats: list[dict[str, Any]] = field(default_factory=list)
    left: list[str] = field(default_factory=list)


def _read(files: Iterable[Path], raw: bool = False) -> configparser.ConfigParser:
    """Later files override earlier ones. Each may include others before and after it."""
    settings: dict[str, Any] = {"strict": False, "inline_comment_prefixes": (";",)}
    merged, seen = configparser.ConfigParser(**settings, **({"interpolation": None} if raw else {})), set()  # type: ignore[call-overload]

    def add(path: Path) -> None:
        if path in seen or not path.is_file():
            return
        seen.add(path)
        text, alone = path.read_text("utf-8-sig", "replace"), configparser.RawConfigParser(**settings)
        try:
            alone.read_string(text, str(path))
        except configparser.Error as error:
            raise TocsinError(f"it is not a fail2ban file: {' '.join(error.message.split())}", path) from None
        for name in alone.get("INCLUDES", "before", fallback="").split():
            add(path.parent / name)
        merged.read_string(text)
        for name in alone.get("INCLUDES", "after", fallback="").split():
            add(path.parent / name)

    for path in files:
        add(path)
    return merged  # type: ignore[no-any-return]


def read_jails(file: Path) -> Jails:
    """Read a jail.local with the files around it, as fail2ban would."""
    if not file.is_file():
        raise TocsinError("there is no such file", file)
    folder, found = file.parent, Jails()
    extra = [sorted(folder.glob(f"jail.d/*.{suffix}")) for suffix in ("conf", "local")]
    jails, own = _read([folder / "jail.conf", *extra[0], file, *extra[1]]), _read([file, *extra[1]], raw=True)
    for name in ("DEFAULT", *jails.sections()):
        jail = jails[name]
        if name != "DEFAULT" and jail.get("enabled", "", raw=True).lower() not in ("true", "yes", "on", "1"):
            continue
        _ignored(_value(jail, "ignoreip", found), found)
        if name in own:
            written = {
                key for key in own[name] if name == "DEFAULT" or own[name][key] != own.defaults().get(key)
            }
            for keys, why in _SETTINGS.items():
                if named := [key for key in keys if key in written]:
                    found.left.append(f"[{name}] {', '.join(named)}: {why}")
        if name not in ("DEFAULT", "INCLUDES", "recidive"):
            paths = [line.split()[0] for line in _value(jail, "logpath", found).splitlines() if line.strip()]
            found.logs += [JOURNAL] if jail.get("backend", "", raw=True).startswith("systemd") else paths
            _filter(jail, folder, found)
    found.logs, found.protect, found.left = (
        list(dict.fromkeys(x)) for x in (found.logs, found.protect, found.left)
    )
    return found


def _value(section: configparser.SectionProxy, key: str, found: Jails) -> str:
    try:
        return section.parser.get(section.name, key, vars={"__name__": section.name}, fallback="")
    except configparser.InterpolationError:
        written = section.get(key, raw=True)
        found.left.append(
            f"[{section.name}] {key} = {written}: it uses a name that these files do not define"
        )
        return ""


def _ignored(text: str, found: Jails) -> None:
    for entry in text.replace(",", " ").split():
        try:
            found.protect.append(str(ipaddress.ip_network(entry, strict=False)))
        except ValueError:
            found.left.append(
                f"ignoreip {entry}: a name is not looked up; list its addresses under `protect`"
            )


def _filter(jail: configparser.SectionProxy, folder: Path, found: Jails) -> None:
    name = (
        jail.get("filter", jail.name, raw=True).partition("[")[0].strip().replace("%(__name__)s", jail.name)
    )
    stock, local = (folder / "filter.d" / f"{name or jail.name}.{suffix}" for suffix in ("conf", "local"))
    inline = {key: jail.get(key, raw=True) for key in ("failregex", "ignoreregex") if key in jail}
    if _COVERED.fullmatch(name) and not inline and not local.is_file():
        return
    parser = _read([stock, local])
    parser.read_dict({"Definition": inline | {"__prefix_line": _PREFIX_LINE}, "Init": {}})
    where, failures = f"[{jail.name}] filter {name}", _patterns(parser, "failregex", found)
    if not failures:
        found.left.append(f"{where}: found no failregex in {stock}")
    ignored = "|".join(map(_translate, _patterns(parser, "ignoreregex", found)))
    unless = (
        {"unless": ignored.replace("(?P<user>", "(?:").replace("<source>", "[0-9A-Fa-f:.]+")}
        if ignored
        else {}
    )
    frame, daemon = (
        "".join(_patterns(parser, "prefregex", found)),
        "".join(_patterns(parser, "_daemon", found)),
    )
    format: dict[str, Any] = {"name": jail.name, "prefix": r"\[?<time>\]?:? *", "rules": []}
    for written in failures:
        whole = _framed(written, frame)
        rule: dict[str, Any] = {
            "pattern": _translate(whole),
            "search": ["<time>"],
            "outcome": "failure",
            **unless,
        }
        if re.search(r"<(?!source>|user>)[A-Za-z_/-]+>", rule["pattern"]):
            fault: str | None = "it uses a tag that only fail2ban knows"
        else:
            fault = validate(format | {"rules": [rule]}, Definition).fault()
        if fault:
            found.left.append(
                f"{where}: {written.replace(_PREFIX_LINE, '')}: {fault.rpartition('not valid: ')[2]}"
            )
            continue
        format["rules"].append(rule)
        if _PREFIX_LINE in whole and daemon not in ("", r"\S*"):
            format["program"] = daemon
    if format["rules"]:
        found.formats.append(format)


def _patterns(parser: configparser.ConfigParser, key: str, found: Jails) -> list[str]:
    """A filter's value, a pattern a line, with each <name> that the filter defines written out."""

    def value(name: str, otherwise: str) -> str:
        own = next((parser[part] for part in ("Definition", "Init") if name in parser[part]), None)
        return otherwise if own is None or name.isupper() else _value(own, name, found)

    section = parser["Definition"]
    section[key] = section.get(key, "", raw=True).replace("%(known/failregex)s", "")
    text = value(key, "")
    for _ in range(MOST_NESTING):
        text = re.sub(r"(?<!\?P)<([\w-]+)>", lambda tag: value(tag[1], tag[0]), text)
    return [line.strip() for line in text.splitlines() if line.strip()]


def _framed(pattern: str, frame: str) -> str:
    """Put a failregex in the place of the content in its filter's prefregex."""
    if not (content := re.search("<F-CONTENT>.*</F-CONTENT>", frame)):
        return pattern
    inner = pattern.removeprefix("^") if pattern.startswith("^") else f".*?{pattern}"
    inner = inner.removesuffix("$") if inner.endswith("$") else f"{inner}.*"
    return f"{frame[: content.start()]}(?:{inner}){frame[content.end() :]}"


def _translate(pattern: str) -> str:
    r"""fail2ban searches a line less its time, and Tocsin matches from the start of a message.

    >>> _translate(r"^\s*bad login for <F-USER>\S+</F-USER> from <HOST>$")
    'bad login for (?P<user>\\S+) from \\[?<source>\\]?$'
    """
    pattern = re.sub("</?F-MLFID>", "", pattern)
    start = re.match(rf"\^?{_PREFIX_LINE}(?:\\s[*+]| )?|\^(?:\\\[\\?\])?:?(?:\\s[*+?]?| (?![*+?]))?", pattern)
    pattern = pattern[start.end() :] if start else f".*?(?:{pattern})"
    for old, new in _REWRITES:
        pattern = re.sub(old, new, pattern)
    first, group, rest = pattern.replace(_PREFIX_LINE, "").partition("(?P<user>")
    return first + group + rest.replace(group or _PREFIX_LINE, "(?:")
