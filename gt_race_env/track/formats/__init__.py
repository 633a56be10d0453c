"""Track files. A format is a function from a file's text and name to a Layout or a Survey, listed in READERS.

A map format gives only its lines, and is listed in MAP_READERS.
"""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.geojson import geojson_lines
from gt_race_env.track.formats.kml import kml_lines, unzipped
from gt_race_env.track.formats.lines import Line, read_lines
from gt_race_env.track.formats.native import read_native
from gt_race_env.track.formats.table import read_table
from gt_race_env.track.layout import Layout
from gt_race_env.track.survey import Survey

type Source = Layout | Survey

LARGEST_FILE = 300_000_000  # bytes
MAP_READERS: dict[str, Callable[[str, str], list[Line]]] = {
    ".geojson": geojson_lines,
    ".json": geojson_lines,
    ".kml": kml_lines,
    ".kmz": kml_lines,
}
READERS: dict[str, Callable[[str, str], Source]] = {
    ".toml": read_native,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
}


def read_file(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix in MAP_READERS:
        return read_lines(MAP_READERS[suffix](_text(path), path.stem), path.stem)
    if suffix not in READERS:
        suffixes = ", ".join([*READERS, *MAP_READERS])
        raise RaceError(f"A track file's name must end in one of {suffixes}. Save it in one of those formats.")
    return READERS[suffix](_text(path), path.stem)


def read_edge(path: Path) -> Line:
    """The line in a file that holds one edge of a road."""
    reader = MAP_READERS.get(path.suffix.lower())
    lines = reader(_text(path), path.stem) if reader else []
    if len(lines) != 1:
        raise RaceError(f"An edge must be the only line in a file whose name ends in one of {', '.join(MAP_READERS)}.")
    return lines[0]


def _text(path: Path) -> str:
    suffix = path.suffix.lower()
    _check_size(path.stat().st_size)
    content = unzipped(path, LARGEST_FILE + 1) if suffix == ".kmz" else path.read_bytes()
    _check_size(len(content))
    # A table's titles and comments are never used, so a spreadsheet's own encoding does no harm there.
    errors = "replace" if READERS.get(suffix) is read_table else "strict"
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()
    raise RaceError("The file is not UTF-8 text. Save it as UTF-8.")


def _check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise RaceError(
            f"The file is larger than the limit of {LARGEST_FILE / 1e6:.0f} MB. A point every metre is plenty."
        )
