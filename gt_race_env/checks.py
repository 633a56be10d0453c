"""Checks on users' values, whose errors name the option, the value and what would be valid."""

import numbers
import sys
from collections.abc import Collection, Iterable, Mapping
from types import NoneType
from typing import Any

import numpy as np

from gt_race_env.errors import RaceError


def _is_number(value: Any) -> bool:
    # Here and below the usual type comes first, since an abstract class is slow to check and every start is checked.
    return isinstance(value, float) or (isinstance(value, numbers.Real) and not isinstance(value, bool))


def number(name: str, value: Any, low: float, high: float) -> float:
    if not _is_number(value) or not low <= value <= high:
        raise RaceError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def finite(name: str, value: Any) -> float:
    plain = value.item() if isinstance(value, np.generic) else value  # float32 would round the limit up to infinity
    if not _is_number(plain) or not abs(plain) <= sys.float_info.max:
        raise RaceError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise RaceError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise RaceError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    if not isinstance(value, (str, numbers.Integral, NoneType)) or isinstance(value, bool) or value not in choices:
        raise RaceError(f"Unknown {name} {value!r}. Choose from: {', '.join(map(repr, choices))}.")
    return value


def mapping(name: str, value: Any, keys: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(value, (dict, Mapping)):
        raise RaceError(f"{name} must be a dict with keys from {', '.join(map(repr, keys))}, not {value!r}.")
    for key in value:
        choice(f"key in {name}:", key, keys)
    return value


def is_list(value: Any) -> bool:
    if type(value) is list:
        return True
    lone = isinstance(value, str | bytes | Mapping) or callable(value)  # a torch Sequential can be iterated
    return isinstance(value, Iterable) and not lone and getattr(value, "ndim", 1) > 0


def as_list(value: Any) -> list[Any]:
    """The items of a list, or a lone value as a list of one."""
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)  # a set's own order changes from one process to the next
    return list(value) if is_list(value) else [value]


def one_each(name: str, value: Any, count: int, what: str) -> list[Any]:
    """A list of `count` values, from either that list or one value for all."""
    values = as_list(value) if is_list(value) else [value] * count
    if len(values) != count:
        raise RaceError(f"{name} has {len(values)} entries, but needs one for each of the {count} {what}.")
    return values
