"""One spelling for each address, so that a source is one key."""

import re
import socket

import polars as pl

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_WITH_PORT = re.compile(rf"({_IPV4})(?::\d+|/32)?|\[([^]]+)\](?::\d+)?")
_MAPPED = bytes(10) + b"\xff\xff"


def canonical(text: str) -> str | None:
    """Return the usual spelling of a single address, without port or zone, or None if it is not one.

    >>> [canonical(text) for text in ("::FFFF:192.0.2.1", "[2001:DB8:0::7]:22", "192.0.2.0/24")]
    ['192.0.2.1', '2001:db8::7', None]
    """
    text = text.strip()
    if found := _WITH_PORT.fullmatch(text):
        if found[1]:
            return found[1]
        text = found[2]
    family = socket.AF_INET6 if ":" in text else socket.AF_INET
    try:
        packed = socket.inet_pton(family, text.partition("%")[0])
    except (OSError, ValueError):
        return None
    if packed.startswith(_MAPPED):
        family, packed = socket.AF_INET, packed[12:]
    return socket.inet_ntop(family, packed)


def addresses(texts: pl.Series) -> pl.Series:
    """Apply `canonical` to a column. Plain IPv4 addresses, the great majority, are left as they are."""
    plain = texts.str.contains(f"^{_IPV4}$")
    if plain.all():
        return texts
    other = texts.filter(~plain).unique()
    return texts.replace(other, pl.Series([canonical(text) for text in other], dtype=pl.String))
