"""Parse times: from text to the reading of a clock, before any zone or year is assumed."""

import re
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache

import polars as pl

from tocsin.core.errors import TocsinError

SECOND_US = 1_000_000
DAY_US = 86_400 * SECOND_US
LEAP_YEAR = 2000  # where dates without a year are put, so that 29 February exists

_MONTHS = "january february march april may june july august september october november december"
# Only abbreviations with one meaning: CST, IST and BST each have several.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_PARTS = (
    r"^(?P<date>.+?)(?:(?:t|[\s,@:_-]+|,? at )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?\s*(?P<half>am|pm)?"
    r"\s*(?P<zone>[a-z]{0,4}(?:[-+][0-9]{1,2}(?::?[0-9]{2})?)?)(?P<year> [0-9]{4})?)?$"
)
_COMPACT = r"^([0-9]{4})([0-9]{2})([0-9]{2})t?([0-9]{2})([0-9]{2})([0-9]{2})"
_ISO = pl.when(pl.col("text").str.contains("^[0-9]{4}-")).then(
    pl.col("text")
    .str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False, cache=False)
    .to_physical()
)
_TWO_WAYS = re.compile(r"(\d\d?)[-/](\d\d?)[-/](?:\d{4}|\d\d)")


def from_epoch(values: pl.Series) -> pl.Series:
    """Read Unix times as microseconds. Their size tells seconds, milliseconds, micro and nano apart."""
    # Outside 1973 to 2200 a number is something else, such as a spreadsheet's count of days.
    plausible = pl.when(pl.col("moment").is_between(10**14, 7258 * 10**12)).then("moment")
    return values.to_frame("text").select(_epoch()).select(plausible).to_series()


@cache
def _epoch() -> pl.Expr:
    whole, x = (pl.col("text").cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
    moment = x * pl.when(x < 1e11).then(1e6).when(x < 1e14).then(1e3).when(x < 1e17).then(1.0).otherwise(1e-3)
    # Nanoseconds need more digits than a float has.
    moment = pl.coalesce(pl.when(x >= 1e17).then(whole // 1000), moment.round().cast(pl.Int64, strict=False))
    return moment.alias("moment")


def from_iso(texts: pl.Series) -> pl.Series:
    """Read ISO 8601 times that carry their offset, as microseconds. The commonest case, and the fastest."""
    return texts.to_frame("text").select(_ISO).to_series()


def from_words(texts: pl.Series, day_first: bool | None) -> tuple[pl.DataFrame, bool | None]:
    """Read any other format, and say which of day and month was found to come first.

    The columns are `wall` (microseconds on the clock), `offset` (microseconds east of UTC, or null when
    no zone is given) and `yearless`.
    """
    lower = texts.str.strip_chars().str.to_lowercase().str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}")
    parts = lower.str.extract_groups(_PARTS).struct.unnest()
    parts = parts.with_columns(date=pl.col("date") + pl.col("year").fill_null(""))
    dates = parts["date"].drop_nulls().unique(maintain_order=True).to_list()
    day_first = _find_order(dates) if day_first is None else day_first
    days = {text: found for text in dates if (found := _read_date(text, bool(day_first)))}
    zones = {text: _read_zone(text) for text in parts["zone"].drop_nulls().unique() if text}
    hour, minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half")
    valid = (hour < 24) & (minute < 60) & (second <= 60) & (half.is_null() | (hour <= 12))
    valid &= ~pl.col("zone").is_in([text for text in zones if zones[text] is None]).fill_null(False)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    midnight = _look_up("date", {text: found[0] * DAY_US for text, found in days.items()})
    return parts.select(
        wall=pl.when(valid).then(midnight + ((hour * 60 + minute) * 60 + second) * SECOND_US + fraction),
        offset=_look_up("zone", zones),
        yearless=pl.col("date").is_in([text for text, found in days.items() if found[1]]).fill_null(False)
        & valid,
    ), day_first


def _look_up(column: str, table: dict[str, int] | dict[str, int | None]) -> pl.Expr:
    old, new = pl.Series(list(table), dtype=pl.String), pl.Series(list(table.values()), dtype=pl.Int64)
    return pl.col(column).replace_strict(old, new, default=None) if table else pl.lit(None, pl.Int64)


def _find_order(dates: list[str]) -> bool | None:
    """Settle whether 01/02/2026 has its day first, from any date in which one number is over 12."""
    pairs = [(int(found[1]), int(found[2]), text) for text in dates if (found := _TWO_WAYS.fullmatch(text))]
    for first, second, _ in pairs:
        if (first > 12) != (second > 12):
            return first > 12
    for first, second, text in pairs:
        if first != second and max(first, second) <= 12:
            raise TocsinError(
                f"{text!r} could have its day or its month first; write dates as year-month-day"
            )
    return None


@lru_cache(maxsize=4096)
def _read_date(text: str, day_first: bool) -> tuple[int, bool] | None:
    """Return the days since 1970, and whether the year was missing."""
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* *|(?<=\d)(st|nd|rd|th)\b", "", text)
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text)
    if found := re.fullmatch(r"--(0[1-9]|1[0-2])-(\d\d)", text):  # ISO 8601 without a year
        text = f"{_MONTHS.split()[int(found[1]) - 1]} {found[2]}"
    tokens = re.split(r"[-/.,\s]+", text.strip(" .,"))
    words = [token for token in tokens if not token.isdecimal()]
    digits = [token for token in tokens if token.isdecimal()]
    if len(tokens) not in (2, 3) or len(words) > 1 or any(len(token) not in (1, 2, 4) for token in digits):
        return None
    if words:
        months = [n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(words[0])]
        if len(words[0]) < 3 or not months:
            return None
        day, *year = digits[::-1] if len(digits[0]) == 4 else digits
        month = str(months[0])
    elif len(digits) == 2:
        return None
    elif len(digits[0]) == 4:
        year, month, day = digits[:1], digits[1], digits[2]
    else:
        day, month = digits[:2] if day_first or "." in text else digits[1::-1]
        year = digits[2:]
    with suppress(ValueError):
        full = int(year[0]) + (2000 if len(year[0]) < 4 else 0) if year else LEAP_YEAR
        return (date(full, int(month), int(day)) - date(1970, 1, 1)).days, not year
    return None


def _read_zone(text: str) -> int | None:
    found = re.fullmatch(r"(?:utc|gmt)?([-+])(\d\d?):?([0-5]\d)?", text)
    if found and int(found[2]) <= 18:
        return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0)) * 60 * SECOND_US
    return _ZONES[text] * 3600 * SECOND_US if text in _ZONES else None
