"""Turns JSON into the dataclasses of `models`. Fields that a newer server adds are passed over."""

import re
from dataclasses import is_dataclass
from datetime import date, datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")


def decode(model: type[T], value: Any) -> T:
    return cast(T, _convert(model, value))


_fields = cache(get_type_hints)


def _convert(hint: Any, value: Any) -> Any:
    if value is None:
        return None
    if hint is datetime:
        # Python 3.10 reads neither nanoseconds, which files' times have, nor Z.
        return datetime.fromisoformat(re.sub(r"(\.\d{6})\d+", r"\1", value).replace("Z", "+00:00"))
    if hint is date:
        return date.fromisoformat(value)
    if get_origin(hint) in (Union, UnionType):
        return _convert(next(part for part in get_args(hint) if part is not NoneType), value)
    if get_origin(hint) is list:
        return [_convert(get_args(hint)[0], item) for item in value]
    if get_origin(hint) is dict:
        return {key: _convert(get_args(hint)[1], item) for key, item in value.items()}
    if isinstance(hint, type) and is_dataclass(hint):
        return hint(**{name: _convert(part, value.get(name)) for name, part in _fields(hint).items()})
    return value
