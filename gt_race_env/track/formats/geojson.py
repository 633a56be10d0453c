"""GeoJSON (RFC 7946): a line of longitudes and latitudes, with or without heights."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.columns import project
from gt_race_env.track.road import Labels
from gt_race_env.track.survey import Survey, check_point_count

Line = Annotated[list[Annotated[list[float], msgspec.Meta(min_length=2)]], msgspec.Meta(min_length=2)]


class _Node(msgspec.Struct):
    """Any GeoJSON object."""

    type: str
    features: list["_Node"] = []
    geometries: list["_Node"] = []
    geometry: "_Node | None" = None
    properties: dict[str, Any] | None = None
    coordinates: msgspec.Raw = msgspec.Raw()


def _lines(node: _Node, name: str) -> Iterator[tuple[str, Line]]:
    """Every line under a node, with the name of the feature that holds it."""
    name = next((str(value) for key, value in (node.properties or {}).items() if key.lower() == "name" and value), name)
    if node.type == "LineString":
        yield name, msgspec.json.decode(node.coordinates, type=Line)
    elif node.type in ("MultiLineString", "Polygon"):
        yield from ((name, line) for line in msgspec.json.decode(node.coordinates, type=list[Line]))
    for child in (*node.features, *node.geometries, *([node.geometry] if node.geometry else [])):
        yield from _lines(child, name)


def read_geojson(text: str, name: str) -> Survey:
    try:
        lines = list(_lines(msgspec.json.decode(text, type=_Node), name))
    except (msgspec.DecodeError, RecursionError) as error:
        raise RaceError(f"The file is not valid GeoJSON: {error}") from None
    # A pit lane may come with the circuit, but it is not closed.
    loops = lines if len(lines) == 1 else [(name, line) for name, line in lines if line[0] == line[-1]]
    if len(loops) != 1:
        raise RaceError(
            f"The file holds {len(lines)} lines, {len(loops)} of them closed. Keep the centre line as one LineString."
        )
    name, line = loops[0]
    check_point_count(len(line))
    dimensions = {min(len(position), 3) for position in line}
    if len(dimensions) > 1:
        raise RaceError("Only some of the positions have a height. Give one for all of them or for none.")
    longitude, latitude, *height = np.array([position[:3] for position in line]).T
    return Survey(dict(zip("xyz", (*project(longitude, latitude), *height), strict=False)), Labels(name))
