"""Track files. A format is a function from a file's text and name to a Layout or a Survey, listed in READERS."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.geojson import read_geojson
from gt_race_env.track.formats.native import read_native
from gt_race_env.track.formats.table import read_table
from gt_race_env.track.layout import Layout
from gt_race_env.track.survey import Survey

Source: TypeAlias = Layout | Survey

LARGEST_FILE = 300_000_000  # bytes
READERS: dict[str, Callable[[str, str], Source]] = {
    ".toml": read_native,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
    ".geojson": read_geojson,
    ".json": read_geojson,
}


def read_file(path: Path) -> Source:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise RaceError(
            f"A track file's name must end in one of {', '.join(READERS)}. Save it in one of those formats."
        )
    if path.stat().st_size > LARGEST_FILE:
        raise RaceError(
            f"The file is larger than the limit of {LARGEST_FILE / 1e6:.0f} MB. A point every metre is plenty."
        )
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise RaceError("The file is not UTF-8 text. Save it with that encoding.")
    return reader(text, path.stem)
