"""Turn a format's data file into Polars expressions.

All the rules of a format make one regular expression, in which rule 2's group `user` is called `user_2`.
"""

import re
from collections import defaultdict
from functools import cached_property
from typing import Any

import polars as pl

from tocsin.logs.envelopes.fields import Dialect, Fields
from tocsin.logs.formats import requests
from tocsin.logs.formats.definition import GROUP, Definition, captured, expand
from tocsin.logs.formats.values import may_be_forged, outcome_word, severity_word, truth
from tocsin.logs.parser import LineFormat, groups

_CONSTANTS = ("signature", "outcome", "severity", "service")
_WORDS = {"severity": severity_word, "outcome": outcome_word, "spoofable": truth}
# How programs write that a field has no value.
_UNSET = {
    name: pl.when(*(pl.col(name) != mark for mark in ("", "-", *more))).then(name)
    for names, more in (
        (("source", "user"), ("--", "?", '""')),
        (("signature", "host", "method", "path", "request", "referrer", "user_agent", "forwarded_for"), ()),
    )
    for name in names
}


def _renamed(pattern: str, suffix: object) -> str:
    return GROUP.sub(lambda group: f"(?P<{group[1]}_{suffix}>", expand(pattern))


class Rules:
    """Applies one definition. Nothing is built until a line needs it."""

    def __init__(self, definition: Definition):
        self._definition = definition
        self.prefix = f"(?:{_renamed(definition.prefix, 'prefix')})" if definition.prefix else ""
        self._choices = [
            f"(?P<rule_{n}>)(?:{_renamed(rule.pattern, n)})"
            for n, rule in enumerate(definition.rules)
            if rule.pattern is not None
        ]
        self.choices = "|".join(self._choices)
        self.pattern = f"^{self.prefix}{'?' if self.prefix else ''}(?:{self.choices})"

    def apply(self, rows: pl.DataFrame, *_: Any) -> pl.DataFrame:
        """Give the fields of the rows that fit a rule, with its number as `rule`."""
        if self.choices:
            rows = rows.hstack(self._groups(rows["message" if self._definition.fields else "text"]))
        rows = rows.with_columns(rule=self._rule)
        if rows["rule"].has_nulls():
            rows = rows.filter(rows["rule"].is_not_null())
        rows = rows.select("line", "rule", "^mapped .*$", **self._fields)
        rows = rows.with_columns(_UNSET[name] for name in rows.columns if name in _UNSET)
        if self._definition.requests or "request" in rows:
            rows = requests.complete(rows, self._definition.requests)
        return rows

    def _groups(self, texts: pl.Series) -> pl.DataFrame:
        if self.prefix or len(self._choices) == 1 or len(texts) < 1000:
            return groups(texts, self.pattern)
        # Alone, the first rule may be simple enough for a much faster matcher.
        first = groups(texts, f"^{self._choices[0]}")
        left = first.to_series().is_null()
        others = groups(texts.set(~left, None), f"^(?:{'|'.join(self._choices[1:])})")
        return first.hstack(others)

    @cached_property
    def _rule(self) -> pl.Expr:
        tests = [
            pl.col(f"where_{n}") if rule.pattern is None else pl.col(f"rule_{n}").is_not_null()
            for n, rule in enumerate(self._definition.rules)
        ]
        return pl.coalesce(pl.when(test).then(n) for n, test in enumerate(tests)) if tests else pl.lit(0)

    @cached_property
    def _fields(self) -> dict[str, pl.Expr]:
        definition, found = self._definition, defaultdict[str, list[pl.Expr]](list)
        text = pl.col("message" if definition.fields else "text")
        for n, rule in enumerate(definition.rules):
            chosen = pl.col("rule") == n
            for name in captured(rule.pattern or ""):
                found[name].append(pl.col(f"{name}_{n}"))
            for pattern in rule.search:
                for name in captured(pattern):
                    parts = pl.when(chosen).then(text).str.extract_groups(expand(pattern))
                    found[name].append(parts.struct.field(name))
            for name in _CONSTANTS:
                if value := getattr(rule, name):
                    found[name].append(pl.when(chosen).then(pl.lit(value)))
        for name in captured(definition.prefix or ""):
            found[name].append(pl.col(f"{name}_prefix"))
        for name in definition.fields:
            found[name].append(pl.col(name))
        found["signature"].append(pl.lit(definition.name))
        found["service"].append(pl.lit(definition.service or definition.name))
        found.pop("message", None)
        fields = {name: self._meaning(name, pl.coalesce(values)) for name, values in found.items()}
        if "protocol" in fields:
            fields["spoofable"] = may_be_forged(fields.pop("protocol"), fields["signature"])
        if forged := [n for n, rule in enumerate(definition.rules) if rule.spoofable]:
            fields["spoofable"] = pl.col("rule").is_in(forged) | fields.get("spoofable", False)
        if "count" in fields and not definition.fields:  # the envelope may repeat a line that has a count
            times = fields["count"].cast(pl.Int64, strict=False).fill_null(1)
            fields["count"] = times * pl.col("count")
        if unescaped := [n for n, rule in enumerate(definition.rules) if rule.unescaped]:
            fields["unescaped"] = pl.col("rule").is_in(unescaped)
        ignored = [
            (pl.col("rule") == n) & (rule.ignore or text.str.contains(rule.unless or ""))
            for n, rule in enumerate(definition.rules)
            if rule.ignore or rule.unless
        ]
        if ignored:
            fields["keep"] = ~pl.any_horizontal(ignored)
        return fields

    def _meaning(self, name: str, text: pl.Expr) -> pl.Expr:
        for meaning, pattern in self._definition.values.get(name, {}).items():
            text = pl.when(text.str.contains(f"^(?:{pattern})$")).then(pl.lit(meaning)).otherwise(text)
        if name in _WORDS:
            return _WORDS[name](text)
        return text


def line_format(definition: Definition) -> LineFormat:
    """Compile a format of lines."""
    rules = Rules(definition)
    message = GROUP.sub("(?:", rules.pattern)
    # Where the program is named, only its own time shows that a line from elsewhere is one of its lines.
    stamped = "(?P<time_" in rules.pattern
    alone = GROUP.sub("(?:", f"^{rules.prefix}(?:{rules.choices})") if stamped else None
    return LineFormat(
        definition.name,
        definition.service or definition.name,
        rules.apply,
        message,
        alone if definition.program else message,
        definition.program,
        definition.strict,
    )


def dialect(definition: Definition) -> Dialect:
    """Compile a format of records."""
    needed = definition.when or ["|".join(names) for names in definition.fields.values()]

    def matches(f: Fields) -> bool:
        present = all(f.has(*re.sub(r"\[\]", "", names).split("|")) for names in needed)
        return present and not (definition.unless and f.has(*definition.unless))

    def take(f: Fields, names: list[str]) -> pl.Expr:
        return pl.coalesce(f.items(name[:-2]) if name.endswith("[]") else f(name) for name in names)

    def build(f: Fields) -> dict[str, pl.Expr]:
        built = {field: take(f, names) for field, names in definition.fields.items()}
        for n, rule in enumerate(definition.rules):
            tests = (take(f, key.split("|")).str.contains(f"^(?:{p})$") for key, p in rule.where.items())
            built[f"where_{n}"] = pl.all_horizontal(True, *tests)
        return built

    return Dialect(
        definition.name, matches, build, is_export=definition.export, rules=Rules(definition).apply
    )
