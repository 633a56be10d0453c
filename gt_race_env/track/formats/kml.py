"""KML, as Google Earth saves it: paths, polygons and recorded tracks."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.lines import Line, line_of

_UNNAMED = re.compile(r"(untitled (path|polygon|measure|line).*)?", re.IGNORECASE)


def kml_lines(text: str, name: str) -> list[Line]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise RaceError(f"The file is not valid KML: {error}.") from None
    return [line for placemark in root.iterfind(".//{*}Placemark") for line in _lines(placemark, name)]


def unzipped(path: Path, limit: int) -> bytes:
    """Up to `limit` bytes of the KML document in a KMZ archive, which is its first."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                if member.lower().endswith(".kml") and not member.startswith("__MACOSX"):
                    with archive.open(member) as document:
                        return document.read(limit)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise RaceError(f"The file is not a sound KMZ archive: {error}. Save it again, as KML.") from None
    raise RaceError("The archive holds no KML file.")


def _lines(placemark: ElementTree.Element, name: str) -> Iterator[Line]:
    title = placemark.findtext("{*}name", "").strip()
    name = name if _UNNAMED.fullmatch(title) else title
    for shape in placemark.iter():
        kind = shape.tag.rpartition("}")[2]
        mode = shape.findtext("{*}altitudeMode", "").strip()
        if kind == "Track":
            paths = [[",".join(coord.text.split()) for coord in shape.iterfind("{*}coord") if coord.text]]
        elif kind in ("LineString", "Polygon") or (kind == "LinearRing" and shape in placemark):
            texts = (element.text or "" for element in shape.iterfind(".//{*}coordinates"))
            paths = [",".join(part.strip() for part in text.split(",")).split() for text in texts]
        else:
            continue
        for path in paths:
            positions = [_position(text, name) for text in path if text]
            # Google Earth writes 0 for a point that lies on the ground, wherever that is.
            grounded = mode != "absolute" and not all(any(position[2:]) for position in positions)
            if grounded or mode.startswith("relative"):
                positions = [position[:2] for position in positions]
            if len(positions) > 1:
                yield line_of(name, positions, ring=kind in ("Polygon", "LinearRing"))


def _position(text: str, name: str) -> list[float]:
    try:
        position = [float(value) for value in text.split(",")]
    except ValueError:
        position = []
    if len(position) not in (2, 3) or not all(map(math.isfinite, position)):
        raise RaceError(
            f"In {name!r}, {text[:80]!r} is not a position. Write longitude,latitude,height with decimal points, "
            "and a space before the next position."
        )
    return position
