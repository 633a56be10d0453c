"""Reading the JSON documents that we store, each of which carries its format's version."""

from typing import TypeVar

import msgspec

from gt_race_env.errors import RaceError


class Versioned(msgspec.Struct):
    format: int


_Document = TypeVar("_Document", bound=Versioned)


def read_document(text: bytes | str, kind: type[_Document], newest_format: int, name: str, fault: str) -> _Document:
    """`fault` completes the error for text that is no such document, as in "`name` is damaged"."""
    try:
        # The version is read alone first, since a newer format may not fit `kind`.
        if msgspec.json.decode(text, type=Versioned).format > newest_format:
            raise RaceError(f"{name} was written by a newer gt-race-env. Upgrade to open it.")
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise RaceError(f"{name} {fault}: {error}") from error
