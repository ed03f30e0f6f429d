"""What several formats have to decide alike: severity, who opened a flow, and what can be spoofed."""

from collections.abc import Mapping

import polars as pl

_SEVERITY_WORDS = {
    "info": "info informational information debug notice",
    "low": "low minor",
    "medium": "medium med moderate warning warn",
    "high": "high major error",
    "critical": "critical crit severe fatal emergency emer alert",
}
_OUTCOME_WORDS = {"failure": "failure failed fail", "success": "success succeeded successful"}
_ABOUT_DATA = (
    r"(?i-u)\b(?:https?|tls|ssl|uri|xss|cve|exploit|log[io]n|password|injection|traversal|cross[ -]site|user[ -]agent"
    r"|web[ _](?:application|server|specific|client)|attack[ _]response|shellcode|checkin)"
)
_ABOUT_PACKETS = r"(?i-u)\b(?:ports?|syn|flood|sweep)\b"
# Some tools name what TCP carries. Wazuh puts a web request's method there.
_ABOVE_TCP = r"(?i-u)^(?:http|tls|ssl|ssh|smtp|imap|ftp|get|post|head|put|delete|options|connect|patch)"


def _by_word(text: pl.Expr, words: Mapping[str, str]) -> pl.Expr:
    table = {word: meaning for meaning, spellings in words.items() for word in spellings.split()}
    text = text.str.normalize("NFKC")  # full-width letters, as East Asian keyboards type them
    return text.str.strip_chars(" .").str.to_lowercase().replace_strict(table, default=None)


def severity_word(text: pl.Expr) -> pl.Expr:
    """Read a severity that is written as a word.

    >>> pl.select(severity_word(pl.lit("\\uff28\\uff49\\uff47\\uff48."))).item()
    'high'
    """
    return _by_word(text, _SEVERITY_WORDS)


def outcome_word(text: pl.Expr) -> pl.Expr:
    """Read an outcome that is written as a word."""
    return _by_word(text, _OUTCOME_WORDS)


def truth(text: pl.Expr) -> pl.Expr:
    """Read a flag. What is neither true nor false is null."""
    return _by_word(text, {"y": "true t yes y 1 1.0", "n": "false f no n 0 0.0"}) == "y"


def scale(number: pl.Expr, floors: Mapping[float, str | None]) -> pl.Expr:
    """Name a number by the highest of the rising `floors` that it reaches."""
    named = pl.lit(None, pl.String)
    for floor, name in floors.items():
        named = pl.when(number >= floor).then(pl.lit(name, pl.String)).otherwise(named)
    return named


def priority(number: pl.Expr) -> pl.Expr:
    """Read the scale of Suricata and Snort, on which 1 is worst and 0 means none was set."""
    return scale(number, {1: "high", 2: "medium", 3: "low", 4: "info"})


def is_reply(source_port: pl.Expr, destination_port: pl.Expr) -> pl.Expr:
    """Guess from the ports alone that a packet went from a service to its client."""
    well_known = source_port.is_between(1, 1023) & (destination_port >= 1024)
    registered = source_port.is_between(1024, 9999) & (destination_port >= 32768)
    return (well_known | registered).fill_null(False)


def sides(source: pl.Expr, destination: pl.Expr, reply: pl.Expr) -> dict[str, pl.Expr]:
    """Blame the side that opened the flow, which for a reply is the packet's destination."""
    return {
        "source": pl.when(reply).then(destination).otherwise(source),
        "destination": pl.when(reply).then(source).otherwise(destination),
    }


def connectionless(protocol: pl.Expr) -> pl.Expr:
    """Tell a protocol other than TCP, in which nothing proves the sender's address. Null if unknown."""
    return ~protocol.str.contains(r"^\W*(?:[Tt][Cc][Pp]|0*6)\W*$")


def may_be_forged(protocol: pl.Expr, alert: pl.Expr, handshake: pl.Expr | None = None) -> pl.Expr:
    """Tell whether an alert's source may be forged. Null if the protocol is unknown.

    Over TCP the source is real if the record shows a `handshake`. Where it says nothing either way, the source
    is real only if the `alert`'s text is about data, which no lone SYN carries.
    """
    if handshake is not None:
        alert = pl.when(handshake.is_null()).then(alert)  # searching text is slow, so only where it decides
    about_data = alert.str.contains(_ABOUT_DATA) & ~alert.str.contains(_ABOUT_PACKETS)
    real = (about_data if handshake is None else pl.coalesce(handshake, about_data)).fill_null(False)
    return pl.when(protocol.is_not_null()).then(
        ~protocol.str.contains(_ABOVE_TCP) & (connectionless(protocol) | ~real)
    )


def quotes_forgeable(line: pl.Expr) -> pl.Expr:
    """Apply `may_be_forged` to an alert of Snort or Suricata that another tool quotes."""
    return may_be_forged(line.str.extract(r"\] \{([A-Za-z0-9:-]+)\} [^ ]+ -> "), line).fill_null(False)
