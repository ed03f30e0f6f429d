"""Check users' model, scenario and config files against typed models, and explain what is wrong."""

import reprlib
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Annotated, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from tocsin.core.config.documents import read_config
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.units import parse_duration, parse_rate

__all__ = ["Config", "Duration", "Rate", "load_config", "read_config", "validate"]

M = TypeVar("M", bound=BaseModel)
_FAULTS_SHOWN = 5

Duration = Annotated[float, BeforeValidator(parse_duration), Field(gt=0)]
"""Seconds, written as `10m`."""
Rate = Annotated[float, BeforeValidator(lambda text: parse_rate(str(text))), Field(gt=0)]
"""Events a second, written as `1/week`."""


class Config(BaseModel):
    """The base of every model that users write: frozen, finite, and with no unknown keys.

    A validator may raise ValueError or TocsinError; `validate` adds the file and the place.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: object) -> object:
        if isinstance(data, Mapping) and cls.model_config.get("extra") == "forbid":
            fields = cls.model_fields
            for key in data:
                if key not in fields and key not in (allowed := cls._keys()):
                    raise ValueError(unknown("key", key, allowed))
        return data

    @classmethod
    def _keys(cls) -> list[object]:
        names: list[object] = []
        for name, field in cls.model_fields.items():
            alias = field.validation_alias
            names += alias.choices if isinstance(alias, AliasChoices) else [alias or name]
        return names


def load_config(path: str | PathLike[str], model: type[M]) -> M:
    """Read a YAML or JSON file as `model`."""
    return validate(read_config(path), model, path)


def validate(data: object, model: type[M], file: str | PathLike[str] | None = None) -> M:
    """Check plain data against `model`. `file` is for messages.

    >>> class Team(Config):
    ...     sizes: list[int]
    >>> validate({"sizes": [3, "many"]}, Team, "team.yaml")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    tocsin.core.errors.TocsinError: team.yaml, sizes[1]: found 'many'; expected a valid integer...
    """
    try:
        return model.model_validate(data)
    except TocsinError as error:
        raise TocsinError(error.message, error.file or file, error.place) from None
    except ValidationError as error:
        faults = list(dict.fromkeys((_place(data, each), _explain(each)) for each in error.errors()))
    lines = [faults[0][1], *(f"  {place or 'also'}: {text}" for place, text in faults[1:_FAULTS_SHOWN])]
    if len(faults) > _FAULTS_SHOWN:
        lines.append(f"  and {len(faults) - _FAULTS_SHOWN} more")
    raise TocsinError("\n".join(lines), file, faults[0][0] or None)


def _place(data: object, fault: ErrorDetails) -> str:
    """Follow the fault's path through the data, dropping the names that pydantic adds for unions."""
    place = ""
    for step in fault["loc"][:-1] if fault["type"] == "missing" else fault["loc"]:
        if isinstance(data, Mapping) and step in data:
            place, data = f"{place}.{step}", data[step]
        elif isinstance(data, Sequence) and isinstance(step, int) and step < len(data):
            place, data = f"{place}[{step}]", data[step]
    return place.removeprefix(".")


def _explain(fault: ErrorDetails) -> str:
    kind, value = fault["type"], fault["input"]
    found = "nothing" if value is None else reprlib.repr(value)
    if kind == "missing":
        last = fault["loc"][-1]
        return f"the key {last!r} is missing" if isinstance(last, str) else f"found {found}; too few items"
    if kind in ("value_error", "assertion_error"):
        return str(fault["ctx"]["error"])
    if kind in ("model_type", "dict_type", "model_attributes_type"):
        return f"found {found}; expected keys with values, such as `name: value`"
    if kind in ("list_type", "tuple_type", "set_type", "frozen_set_type"):
        return f"found {found}; expected a list, such as [a, b]"
    if kind == "string_type" and isinstance(value, (int, float)):
        return f"found {found}; expected text, so put it in quotes"
    allowed = fault["msg"].replace("Input should be", "expected").replace(" after validation", "")
    return f"found {found}; {allowed[0].lower()}{allowed[1:]}"
