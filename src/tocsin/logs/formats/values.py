"""What several formats have to decide alike: severity, who opened a flow, and what can be spoofed."""

from collections.abc import Mapping

import polars as pl

_SEVERITY_WORDS = {
    "info": "info informational information debug notice",
    "low": "low minor",
    "medium": "medium moderate warning warn",
    "high": "high major error",
    "critical": "critical crit severe fatal emergency",
}
_OUTCOME_WORDS = {"failure": "failure failed fail", "success": "success succeeded successful"}


def _by_word(text: pl.Expr, words: Mapping[str, str]) -> pl.Expr:
    table = {word: meaning for meaning, spellings in words.items() for word in spellings.split()}
    return text.str.strip_chars(" .").str.to_lowercase().replace_strict(table, default=None)


def severity_word(text: pl.Expr) -> pl.Expr:
    """Read a severity that is written as a word."""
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


def quotes_connectionless(line: pl.Expr) -> pl.Expr:
    """Tell from a quoted alert of Snort or Suricata that its protocol is not TCP."""
    return connectionless(line.str.extract(r"\] \{([A-Za-z0-9:-]+)\} [^ ]+ -> ")).fill_null(False)
