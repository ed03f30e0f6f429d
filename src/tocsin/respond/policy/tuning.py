"""What an engineer has decided about rules: which are muted, where and until when, and which always alarm."""

from datetime import UTC, date, datetime
from typing import Self

import numpy as np
import polars as pl
from pydantic import Field, field_validator, model_validator

from tocsin.core.arrays import Bools
from tocsin.core.config import Config
from tocsin.identify.encode import Encoder, caseless, local_hosts
from tocsin.identify.names import MAX_NAME_LENGTH, folded
from tocsin.identify.records import Records


class Mute(Config):
    """Events that match all of `signature`, `host` and `user` do not count, up to the time `until`."""

    signature: str | None = None
    host: str | None = None
    user: str | None = None
    until: datetime | None = None

    @field_validator("signature", "host", "user", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return str(value) if type(value) is int else value  # YAML reads a rule's id as a number

    @field_validator("until")
    @classmethod
    def _in_utc(cls, until: date | None) -> date | None:
        return until.replace(tzinfo=UTC) if isinstance(until, datetime) and not until.tzinfo else until

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.signature or self.host or self.user):
            raise ValueError("a mute needs a signature, a host or a user")
        return self

    def __str__(self) -> str:
        until = self.until and f"{self.until.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        parts = {"on": self.host, "for": self.user, "until": until}
        return " ".join(
            [self.signature or "every rule", *(f"{k} {text}" for k, text in parts.items() if text)]
        )


class Tuning(Config):
    """A rule is named by its text, by the template that stands for it, or by its id."""

    muted: list[str | Mute] = Field(default_factory=list)
    always: list[str] = Field(default_factory=list)

    def __add__(self, other: "Tuning") -> "Tuning":
        muted, always = dict.fromkeys(self.muted + other.muted), dict.fromkeys(self.always + other.always)
        return Tuning(muted=list(muted), always=list(always))

    def apply(self, table: pl.DataFrame, events: Records, encoder: Encoder) -> Bools:
        """Mark the events that always alarm, and return which are not muted. `events` is `table`, encoded."""

        def named(rules: list[str]) -> Bools:
            keys = [encoder.signatures.key(rule) for rule in rules if rule in encoder.signatures]
            text = (
                table["signature"].str.head(MAX_NAME_LENGTH).is_in([rule[:MAX_NAME_LENGTH] for rule in rules])
            )
            matched = (text | table["rule_id"].is_in(rules)).fill_null(False)
            return np.asarray(matched.to_numpy() | np.isin(events["signature"], keys))

        if self.always:
            events["always"] = named(self.always)
        muted = named([rule for rule in self.muted if isinstance(rule, str)])
        narrow = [mute for mute in self.muted if isinstance(mute, Mute)]
        columns = (caseless(local_hosts(table)), caseless(table["user"])) if narrow else ()
        for mute in narrow:
            here = named([mute.signature]) if mute.signature else np.ones(len(events), np.bool_)
            for name, column in zip((mute.host, mute.user), columns, strict=True):
                if name:
                    here &= column.eq_missing(folded(name)).to_numpy()
            muted |= here & (events["log_time"] < (mute.until.timestamp() if mute.until else np.inf))
        return ~muted
