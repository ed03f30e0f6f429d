"""What this machine logs, and where its user is connected from."""

import os
import re
from contextlib import suppress
from pathlib import Path

from tocsin.core.errors import TocsinError
from tocsin.core.system import programs
from tocsin.logs.normalise.addresses import canonical

JOURNAL = "journal:"
# Of each group only the first that is there, since the others repeat its lines. So do error logs, which are left out.
_SYSTEM = ("/var/log/auth.log", "/var/log/secure", "/var/log/messages")
_GROUPS = (
    ("/var/log/mail.log", "/var/log/maillog"),
    ("/var/log/nginx/*access*.log",),
    ("/var/log/apache2/*access*.log",),
    ("/var/log/httpd/*access_log",),
    ("/var/log/caddy/*.log",),
    ("/var/log/traefik/*access*.log",),
    ("/var/log/haproxy.log",),
    ("/var/log/dovecot.log",),
    ("/var/log/exim4/mainlog", "/var/log/exim/main.log"),
    ("/var/log/vsftpd.log",),
    ("/var/log/proftpd/proftpd.log",),
    ("/var/log/openvpn/openvpn.log", "/var/log/openvpn.log"),
    ("/var/log/mysql/error.log", "/var/log/mariadb/mariadb.log"),
    ("/var/log/postgresql/postgresql-*-main.log",),
    ("/var/www/nextcloud/data/nextcloud.log", "/var/log/nextcloud/nextcloud.log"),
    ("/var/lib/gitea/log/gitea.log",),
    ("/var/lib/docker/containers/*/*-json.log",),
)


def files_of(pattern: str, root: Path) -> list[Path]:
    """The files that a path or a glob names, in a machine whose files lie under `root`."""
    return sorted(path for path in root.glob(pattern.lstrip("/")) if path.is_file())


def journal_folder(root: Path) -> Path | None:
    return next((path for top in ("var", "run") if any((path := root / top / "log/journal").glob("*"))), None)


def find_logs(root: Path) -> list[str]:
    """The logs that `watch` should follow, as paths and globs."""
    system, *others = (next((p for p in group if files_of(p, root)), None) for group in (_SYSTEM, *_GROUPS))
    return [name for name in (system or (journal_folder(root) and JOURNAL), *others) if name]


def connected_from() -> str | None:
    """The address of this user's SSH client. sudo drops the variable, but the terminal's login is on record."""
    if written := os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_CLIENT"):
        return canonical(written.split()[0])
    with suppress(TocsinError, OSError):
        terminal = os.ttyname(0).removeprefix("/dev/")
        logins = programs.output([programs.find("who", "coreutils")])
        if found := re.search(rf"^\S+ +{re.escape(terminal)} .*\((.+)\)$", logins, re.MULTILINE):
            return canonical(found[1])
    return None
