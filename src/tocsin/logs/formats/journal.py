"""The journal's entries as `journalctl --output json` prints them: an envelope for any program's messages."""

import json
from contextlib import suppress
from typing import Any

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats.registry import Registry
from tocsin.logs.formats.sshd import PROGRAM as SSHD
from tocsin.logs.messages import MessageParser, with_envelope
from tocsin.logs.parser import Reject

FIRST_USER = 1000  # lower ids belong to the system's own accounts


def _build(f: Fields) -> dict[str, pl.Expr]:
    program, command, uid = f("SYSLOG_IDENTIFIER", "_COMM"), f("_COMM"), f.number("_UID")
    # Any local user can log under a daemon's name. The journal itself records who did.
    sshd = f"^(?:[^ ]*/)?{SSHD}$"
    service = (uid < FIRST_USER) | f("_SYSTEMD_SLICE").str.starts_with("system") | (command == program)
    genuine = pl.when(program.str.contains(sshd)).then(command.str.contains(sshd)).otherwise(service)
    return {
        "keep": ((uid == 0).fill_null(True) | genuine.fill_null(False)) & f("MESSAGE").is_not_null(),
        "time": f("__REALTIME_TIMESTAMP"),
        "host": f("_HOSTNAME"),
        "program": program,
        "container": f("CONTAINER_NAME"),
        "pid": f("SYSLOG_PID", "_PID"),
        "text": f("MESSAGE"),
    }


def _decode(text: str) -> str:
    with suppress(ValueError, TypeError):
        return bytes(json.loads(text)).decode(errors="replace")
    return text


def journal(registry: Registry) -> Dialect:
    """The journal, whose messages are in these formats."""
    messages = MessageParser("journal", registry)

    def read(rows: pl.DataFrame, state: dict[str, Any], reject: Reject) -> pl.DataFrame:
        # A message that is not printable text comes as an array of bytes.
        texts = rows["text"]
        if len(arrays := texts.filter(texts.str.contains(r"^\[[0-9, ]+\]$")).unique()):
            rows = rows.with_columns(texts.replace(arrays, [_decode(text) for text in arrays]))
        messages.state = state
        return messages.read(with_envelope(rows), reject)

    return Dialect(
        "journal", lambda f: "__REALTIME_TIMESTAMP" in f.names, _build, refine=read, tally=messages.tally
    )
