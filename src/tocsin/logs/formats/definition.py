"""A format as a data file: its keys, and the checks that give a writer's mistakes a plain message."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self

import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from tocsin.core.config import Config
from tocsin.core.errors import unknown
from tocsin.logs.envelopes.syslog import ANY_TIME
from tocsin.logs.schema import EVENT_SCHEMA

# Beside those of an event: a whole request line, a transport protocol, and the text that rules are tried on.
FIELDS = (*EVENT_SCHEMA, "request", "protocol", "message")
_ADDRESS = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*[0-9A-Fa-f]"
_PLACEHOLDERS = {
    "source": _ADDRESS,
    "destination": _ADDRESS,
    "time": ANY_TIME,
    "user": ".*",
    "count": "[0-9]+",
    "status": "[0-9]{3}",
}
GROUP = re.compile(r"\(\?P?<([A-Za-z_0-9]+)>")
_PLACEHOLDER = re.compile(rf"(?<!\?P)(?<!\(\?)(?<!\\)<({'|'.join(FIELDS)})>")

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def expand(pattern: str) -> str:
    """Write each placeholder as a named group.

    >>> expand("tries=<count> on <path>")
    'tries=(?P<count>[0-9]+) on (?P<path>[^ ]+)'
    """
    return _PLACEHOLDER.sub(lambda name: f"(?P<{name[1]}>{_PLACEHOLDERS.get(name[1], '[^ ]+')})", pattern)


def captured(pattern: str) -> list[str]:
    """List the fields that a pattern captures."""
    return GROUP.findall(expand(pattern))


class Rule(Config):
    """One kind of line, and what it means."""

    pattern: str | None = None  # matched from the start of the message
    where: dict[str, str] = Field(default_factory=dict)  # for records: field -> pattern for its whole value
    search: list[str] = Field(default_factory=list)  # for fields that come in any order
    unless: str | None = None  # a message that holds this is no event
    signature: str | None = None
    outcome: Literal["failure", "success"] | None = None
    severity: Literal["info", "low", "medium", "high", "critical"] | None = None
    service: str | None = None
    spoofable: bool = False
    unescaped: bool = False  # it quotes a client's text, newlines and all
    ignore: bool = False


class Definition(Config):
    """A format of lines, told by patterns, or of records, told by the names of their fields."""

    name: str
    service: str | None = None
    requests: bool = False  # each event is a web request
    program: str | None = None
    prefix: str | None = None  # what comes before the message in the program's own file
    strict: bool = False  # any other line in its file is broken
    when: list[str] = Field(default_factory=list)
    unless: list[str] = Field(default_factory=list)
    fields: dict[str, Names] = Field(default_factory=dict)
    export: bool = False  # its records may come in any order
    values: dict[str, dict[str, str]] = Field(default_factory=dict)
    rules: list[Rule] = Field(default_factory=list)
    tests: list[dict[str, object]] = Field(default_factory=list)

    @cached_property
    def patterns(self) -> list[str]:
        """All the patterns that may capture fields."""
        found = (p for rule in self.rules for p in (rule.pattern, *rule.search))
        return [pattern for pattern in (self.prefix, *found) if pattern]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.fields and not (self.rules and all(rule.pattern is not None for rule in self.rules)):
            raise ValueError("expected `rules`, each with a `pattern`, or `fields` for a format of records")
        if self.fields and "time" not in self.fields:
            raise ValueError("`fields` must say which field has the `time`")
        if any(rule.where and rule.pattern for rule in self.rules):
            raise ValueError("a rule has a `pattern` or `where`, not both")
        if self.fields and "message" not in self.fields and any(rule.pattern for rule in self.rules):
            raise ValueError("`fields` must say which field is the `message` that patterns are tried on")
        if any("line" not in test for test in self.tests):
            raise ValueError("each test needs a `line`")
        expected = (name for test in self.tests for name in test if name not in ("line", "events"))
        for name in (*self.fields, *self.values, *expected, *(n for p in self.patterns for n in captured(p))):
            if name not in FIELDS:
                raise ValueError(unknown("field", name, FIELDS))
        return self

    def fault(self) -> str | None:
        """Say what is wrong with its patterns. Polars matches in linear time, so it refuses some."""
        tests = (pattern for rule in self.rules for pattern in (*rule.where.values(), rule.unless))
        for pattern in filter(None, (self.program, *self.patterns, *tests)):
            try:
                pl.Series([""]).str.contains(expand(pattern))
            except pl.exceptions.ComputeError as error:
                cause = re.search(r"error: (?!regex)(.*)", str(error))
                return f"the pattern {pattern!r} is not valid: {cause[1] if cause else error}"
        shared = {*self.fields, *captured(self.prefix or "")}
        for rule in self.rules:
            names = {
                *shared,
                *(n for pattern in (rule.pattern or "", *rule.search) for n in captured(pattern)),
            }
            if rule.outcome and "source" not in names:
                return f"the rule {rule.pattern or rule.where!r} has an outcome and no <source> to blame"
        return None
