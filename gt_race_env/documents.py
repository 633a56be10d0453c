"""Reading the documents that we store, each of which carries its format's version."""

from typing import TypeVar

import msgspec

from gt_race_env.errors import RaceError


class Versioned(msgspec.Struct):
    format: int


_Document = TypeVar("_Document", bound=Versioned)


def check_format(version: object, newest: int, name: str, key: str = "format") -> None:
    """Refuse a format that this release cannot read, before the rest is read. `key` is where the file states it."""
    if not isinstance(version, int) or isinstance(version, bool) or version < 1:
        found = "none" if version is None else repr(version)
        raise RaceError(f"{name} needs `{key} = {newest}`, but has {found}.")
    if version > newest:
        raise RaceError(f"{name} has format version {version}, from a newer gt-race-env. Upgrade to open it.")


def read_document(text: bytes | str, kind: type[_Document], newest_format: int, name: str, fault: str) -> _Document:
    """`fault` completes the error for text that is no such document, as in "`name` is damaged"."""
    try:
        check_format(msgspec.json.decode(text, type=Versioned).format, newest_format, name)
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise RaceError(f"{name} {fault}: {error}") from error
