"""Reading the TOML and JSON that users bring, and our stored documents, each of which carries its format's version."""

import codecs
import re
import tomllib
from collections.abc import Callable
from typing import Any

import msgspec

from gt_race_env.errors import RaceError

MAX_NESTING = 32  # lists and tables within each other; deeper ones would exhaust the stack of whatever walks them
_TOO_DEEP = f"it has lists or tables more than {MAX_NESTING} deep"
_DEEP_KEY = re.compile(rf"(?:\.[\w-]++){{{MAX_NESTING}}}")  # tomllib's memory grows as the square of a key's parts


class Versioned(msgspec.Struct):
    format: int


def check_format(version: object, newest: int, name: str, key: str = "format") -> None:
    """Refuse a format that this release cannot read, before the rest is read. `key` is where the file states it."""
    if not isinstance(version, int) or isinstance(version, bool) or version < 1:
        found = "none" if version is None else repr(version)
        raise RaceError(f"{name} needs `{key} = {newest}`, but has {found}.")
    if version > newest:
        raise RaceError(f"{name} has format version {version}, from a newer gt-race-env. Upgrade to open it.")


def parse_toml(text: str) -> dict[str, Any]:
    """Return the values in a TOML text. A `RaceError` gives the bare cause, to which the caller adds the file."""
    if _DEEP_KEY.search(text):
        raise RaceError(_TOO_DEEP)
    return _parse(tomllib.loads, text)


def _parse(decode: Callable[[Any], Any], text: bytes | str) -> Any:
    try:
        values = decode(text)
    except RecursionError:
        raise RaceError(_TOO_DEEP) from None
    except (ValueError, msgspec.DecodeError) as error:
        raise RaceError(str(error)) from error
    check_nesting(values)
    return values


def check_nesting(values: Any) -> None:
    """Refuse lists and dicts that lie more than `MAX_NESTING` deep."""
    level = [values]
    for _ in range(MAX_NESTING + 1):
        inner = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if not inner:
            return
        level = [value for each in inner for value in each]
    raise RaceError(_TOO_DEEP)


def read_document[Document: Versioned](
    text: bytes | str, kind: type[Document], newest_format: int, name: str, fault: str
) -> Document:
    """`fault` completes the error for text that is no such document, as in "`name` is damaged"."""
    content = (text.encode() if isinstance(text, str) else text).removeprefix(codecs.BOM_UTF8)
    try:
        version = msgspec.convert(_parse(msgspec.json.decode, content), Versioned).format
    except (RaceError, msgspec.DecodeError) as error:
        raise RaceError(f"{name} {fault}: {error}") from error
    check_format(version, newest_format, name)
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise RaceError(f"{name} {fault}: {error}") from error
