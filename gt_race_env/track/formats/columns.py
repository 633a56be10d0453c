"""What the columns of a table of points mean, and how each way of giving a road becomes a centre line."""

import math
import re

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.edges import between_pairs
from gt_race_env.track.ring import Floats
from gt_race_env.track.survey import DEFAULTS

METRES = {
    "": 1.0,
    "m": 1.0,
    "metres": 1.0,
    "meters": 1.0,
    "km": 1e3,
    "dm": 1e-1,
    "cm": 1e-2,
    "mm": 1e-3,
    "ft": 0.3048,
    "feet": 0.3048,
}
DEGREES = {"deg": 1.0, "degrees": 1.0, "rad": math.degrees(1.0), "radians": math.degrees(1.0)}
EDGES = {
    f"{side}_{axis}": (f"{axis}_{side}", *(f"{side}_{word}_{axis}" for word in ("bound", "boundary", "border", "edge")))
    for side in ("left", "right")
    for axis in "xyz"
}
ALIASES = EDGES | {
    "x": ("x_ref", "easting", "east"),
    "y": ("y_ref", "northing", "north"),
    "z": ("elevation", "ele", "height", "altitude", "alt"),
    "longitude": ("lon", "lng", "long"),
    "latitude": ("lat",),
    "width": ("w", "track_width", "road_width"),
    "left_width": ("w_tr_left", "w_left", "width_left"),
    "right_width": ("w_tr_right", "w_right", "width_right"),
    "banking": ("bank",),
    "kerb": ("curb", "kerb_width"),
    "runoff": ("run_off",),
    "left_runoff": ("runoff_left",),
    "right_runoff": ("runoff_right",),
}
UNITS = {"banking": DEGREES, "longitude": DEGREES | {"": 1.0}, "latitude": DEGREES | {"": 1.0}}
# These give way to a plainer name, as a car's position does to the centre line's.
STAND_INS = {f"{word}{axis}": axis for word in ("pos", "position") for axis in "xyz"}
POSITIONS = ({"x", "y"}, {"longitude", "latitude"}, {"left_x", "left_y", "right_x", "right_y"})
_MEANINGS = {alias.replace("_", ""): name for name, aliases in ALIASES.items() for alias in (name, *aliases)}
_DISTANCE = re.compile(r"(lap|total)?(dist|distance)(m|metres|meters|km|ft|feet|mi|miles)?|sm")
_MEANINGS |= STAND_INS
_ABOUT_THE_ROAD = re.compile(r"width|bank|^w_|^z_[a-z]+$|^elev")


def _split(heading: str) -> tuple[str | None, str]:
    """A heading's meaning, if it has one, and its unit: "W_tr_left (m)" gives ("left_width", "m")."""
    words = re.findall(r"[a-z0-9]+", heading.lower().replace("°", " deg"))
    if "".join(words) in _MEANINGS:
        return _MEANINGS["".join(words)], ""
    if words and words[-1] in METRES | DEGREES:
        return _MEANINGS.get("".join(words[:-1])), words[-1]
    return None, ""


def _letters(heading: str) -> str:
    return re.sub("[^a-z]", "", heading.lower())


def _is_stand_in(heading: str) -> bool:
    return _letters(heading).startswith(tuple(STAND_INS))


def distance_column(headings: list[str]) -> int | None:
    """The column of distances along the lap, if the positions give no unit of their own and so need the check."""
    unitless = any(_split(heading) in (("x", ""), ("left_x", "")) for heading in headings)
    found = (index for index, heading in enumerate(headings) if _DISTANCE.fullmatch(_letters(heading)))
    return next(found, None) if unitless else None


def is_header(headings: list[str]) -> bool:
    names = {_split(heading)[0] for heading in headings}
    return any(position <= names for position in POSITIONS)


def is_unit_row(cells: list[str]) -> bool:
    """Loggers put a row of units under the header."""
    return sum(_split(f"x {cell}")[1] != "" for cell in cells) >= 2


def with_unit(heading: str, unit: str) -> str:
    name, own_unit = _split(heading)
    if name is None or own_unit:
        return heading
    if _split(f"{heading} {unit}")[0] is None:
        raise RaceError(f"The unit {unit!r} of the column {heading!r} is not understood. Give metres or degrees.")
    return f"{heading} {unit}"


def choose_columns(headings: list[str]) -> dict[str, tuple[int, float]]:
    """The columns that describe the road: each one's index, and its factor to metres or degrees."""
    chosen: dict[str, tuple[int, float]] = {}
    plain = {_split(heading)[0] for heading in headings if not _is_stand_in(heading)}
    for index, heading in enumerate(headings):
        name, unit = _split(heading)
        if _is_stand_in(heading) and (name in plain or any(position <= plain for position in POSITIONS[:2])):
            continue
        if name is None:
            if _ABOUT_THE_ROAD.search(heading.strip().lower()):
                raise RaceError(f"The column {heading!r} is not understood. Rename it to one of {', '.join(ALIASES)}.")
            continue
        units = UNITS.get(name, METRES)
        if unit not in units:
            choices = " or ".join(f"{name}_{unit}" for unit in (("deg", "rad") if name in UNITS else ("m", "ft")))
            raise RaceError(f"The unit of the column {heading!r} is unclear. Name it {choices}.")
        if name in chosen:
            raise RaceError(f"The columns {headings[chosen[name][0]]!r} and {heading!r} both give {name}. Remove one.")
        chosen[name] = index, units[unit]
    for name, partner in (("left_width", "right_width"), ("left_z", "right_z")):
        if (name in chosen) != (partner in chosen):
            raise RaceError(f"Only one of {name} and {partner} has a column. Give both.")
    return chosen


def project(longitude: Floats, latitude: Floats) -> tuple[Floats, Floats]:
    """Metres east and north of the first point."""
    import pyproj

    if np.abs(longitude).max() > 360 or np.abs(latitude).max() > 90:
        raise RaceError(
            "The longitudes or latitudes are out of range. Give WGS 84 degrees, longitude first, "
            "or give metres in a table with the columns x and y."
        )
    x, y = pyproj.Proj(proj="aeqd", ellps="WGS84", lon_0=longitude[0], lat_0=latitude[0])(longitude, latitude)
    return x, y


def centre_line(columns: dict[str, Floats]) -> dict[str, Floats]:
    """A Survey's columns, from any that `choose_columns` knows."""
    derived: dict[str, Floats] = {}
    if "width" in columns:
        derived["left_width"] = derived["right_width"] = columns["width"] / 2
    if "runoff" in columns:
        derived["left_runoff"] = derived["right_runoff"] = columns["runoff"]
    has_line = POSITIONS[0] <= columns.keys() or POSITIONS[1] <= columns.keys()
    # Beside a pair of edges, a line without widths is a racing line.
    if POSITIONS[2] <= columns.keys() and not (has_line and "left_width" in derived | columns):
        left, right = (columns[f"{side}_x"] + 1j * columns[f"{side}_y"] for side in ("left", "right"))
        heights = (columns["left_z"], columns["right_z"]) if "left_z" in columns else None
        others = {name: values for name, values in (derived | columns).items() if name in DEFAULTS}
        return between_pairs(left, right, heights, others)
    if not POSITIONS[0] <= columns.keys():
        x, y = project(columns["longitude"], columns["latitude"])
        columns = columns | {"x": x, "y": y}
    columns = derived | columns
    return {name: columns[name] for name in ("x", "y", *DEFAULTS) if name in columns}
