"""The access logs of nginx and Apache, in the common or the combined format."""

import re

import polars as pl

from tocsin.logs.parser import PatternParser

# A client can invent methods without end, and each would be a signature never seen before.
_METHODS = (
    "GET HEAD POST PUT DELETE CONNECT OPTIONS TRACE PATCH PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK"
)
_ESCAPED = r'(?:[^"\\]|\\.)*'


def _steps() -> list[dict[str, pl.Expr]]:
    method, status, user = pl.col("method"), pl.col("status"), pl.col("user")
    named = ~user.is_in(["-", '""'])
    known = pl.when(method.is_in(_METHODS.split())).then(method).otherwise(pl.lit("OTHER"))
    return [
        {
            "time": pl.col("time"),
            "signature": known + " " + status.str.head(1) + "xx",
            "source": pl.coalesce("client", "peer"),
            "host": pl.col("host"),
            "service": pl.lit("web"),
            **{name: pl.col(name) for name in ("method", "path", "status", "referrer", "user_agent")},
            "forwarded_for": pl.col("forwarded_for"),
            "user": pl.when(named).then(user),
            # Never a success: the name is logged as the client sent it, even where no login is needed.
            "outcome": pl.when(named & (status == "401")).then(pl.lit("failure")),
        }
    ]


class AccessParser(PatternParser):
    """Blames the peer in the first field. Servers escape quotes, so the first bare one opens the request."""

    format = "access"
    pattern = re.compile(
        r"^(?:(?P<host>[A-Za-z0-9._-]+):[0-9]+ (?P<client>[0-9A-Fa-f:.]{3,})|(?P<peer>[^ ]+)) [^ ]+ "
        rf'(?P<user>""|{_ESCAPED}?) \[(?P<time>[0-9][^]\["]+)\] '
        rf'"(?:(?P<method>[A-Z]+) (?P<path>(?:[^ "\\]|\\.)+))?{_ESCAPED}" (?P<status>[0-9]{{3}})'
        rf'(?: [^ ]+ "(?:-|(?P<referrer>{_ESCAPED}))" "(?:-|(?P<user_agent>{_ESCAPED}))"'
        rf'(?: "(?:-|(?P<forwarded_for>{_ESCAPED}))")?| |$)'
    )
    steps = staticmethod(_steps)
