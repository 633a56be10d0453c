"""Merging settings from layers: defaults, files, assignments and flags."""

import copy
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from gt_race_env import RaceError
from gt_race_env.documents import check_nesting, parse_toml

_DECIMAL = re.compile(r"[-+]?(\.\d+|\d+\.)")  # as people type them, and TOML does not allow


class _Entries(dict[str, Any]):
    """The part of a table that a dotted name sets, as `env.reward.wall=1` does. The other entries stay."""


def merged(
    values: dict[str, Any], layers: Iterable[dict[str, Any]], budgets: Sequence[str], default_budget: dict[str, Any]
) -> dict[str, Any]:
    """Override `values` by each of `layers` in turn. A later budget replaces an earlier one, whatever its unit."""
    for layer in layers:
        if any(name in layer for name in budgets):
            values |= dict.fromkeys(budgets)
        _merge(values, copy.deepcopy(layer))
    return values | default_budget if all(values.get(name) is None for name in budgets) else values


def checked[AnySettings: msgspec.Struct](
    values: dict[str, Any], kind: type[AnySettings], command: str, others: Iterable[str] = ()
) -> AnySettings:
    """Return `values` as a `kind`, or refuse them. `others` are further names to suggest for an unknown one."""
    try:
        return msgspec.convert(values, kind, strict=False)  # so that 1e6 is a whole number
    except msgspec.ValidationError as error:
        hint = _hint(str(error), dict(_fields(inspect.type_info(kind))) | dict.fromkeys(others))
        raise RaceError(
            f"Bad setting: {error}. {hint or f'`gt-race {command} --show-settings` lists them.'}"
        ) from error


def _fields(kind: inspect.Type, prefix: str = "") -> Iterator[tuple[str, inspect.Type]]:
    for member in getattr(kind, "types", [kind]):
        for field in getattr(member, "fields", ()):
            yield prefix + field.name, field.type
            yield from _fields(field.type, f"{prefix}{field.name}.")


def _hint(error: str, fields: dict[str, Any]) -> str | None:
    place = error.partition(" - at `$.")[2].rstrip("`")
    if unknown := re.search(r"unknown field `(.*?)`", error):
        close = difflib.get_close_matches(unknown[1], {name.split(".")[-1] for name in fields}, n=1, cutoff=0.75)
        typed = f"{place}.{unknown[1]}".lstrip(".")
        names = [name for name in fields if name.split(".")[-1] in close and name != typed]
        return f"Did you mean {' or '.join(names)}?" if names else None
    if isinstance(kind := fields.get(place), inspect.LiteralType):
        return f"Choose one of: {', '.join(map(str, kind.values))}."
    return None


def changes(recorded: msgspec.Struct, settings: msgspec.Struct, allowed: Sequence[str]) -> list[str]:
    """Return the names of the settings that differ, other than the `allowed` ones."""
    before, after = msgspec.json.decode(msgspec.json.encode([recorded, settings]))
    return [name for name in before if name not in allowed and before[name] != after[name]]


def refuse_changes(recorded: msgspec.Struct, settings: msgspec.Struct, budgets: Sequence[str], remedy: str) -> None:
    if changed := changes(recorded, settings, budgets):
        raise RaceError(f"A resumed run can change only its budget, not: {', '.join(changed)}. {remedy}")


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(path.read_text(encoding="utf-8-sig"))
    except (RaceError, UnicodeDecodeError) as error:
        raise RaceError(f"{path} is not a TOML file in UTF-8: {error}") from error


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn texts like `agent.n_step=1` into nested values. A value that is not TOML is taken as a word."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise RaceError(f"Write a setting as NAME=VALUE, such as agent.n_step=1, not as {assignment!r}.")
        try:
            value = parse_toml(f"value = {text}")["value"]
        except RaceError:
            word = text.strip()
            value = float(word) if _DECIMAL.fullmatch(word) else {"true": True, "false": False}.get(word.lower(), word)
        for name in reversed(key.strip().split(".")):
            value = _Entries({name: value})
        check_nesting(value)
        _merge(values, value)
    return values


def _merge(values: dict[str, Any], overrides: dict[str, Any], table: str = "") -> None:
    """Tables of settings are merged. But a table in `env` is the value of one option, so it replaces the last."""
    for key, value in overrides.items():
        if (table, key) == ("env", "reward") and isinstance(value, _Entries) and isinstance(values.get(key), str):
            values[key] = {"preset": values[key]}
        if isinstance(value, _Entries if table == "env" else dict) and isinstance(values.get(key), dict):
            _merge(values[key], value, key)
        else:
            values[key] = value
