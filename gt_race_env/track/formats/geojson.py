"""GeoJSON (RFC 7946): lines of longitudes and latitudes, with or without heights."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.lines import Line, line_of

Positions = Annotated[list[Annotated[list[float], msgspec.Meta(min_length=2)]], msgspec.Meta(min_length=2)]


class _Node(msgspec.Struct):
    """Any GeoJSON object."""

    type: str
    features: list[_Node] = []
    geometries: list[_Node] = []
    geometry: _Node | None = None
    properties: dict[str, Any] | None = None
    coordinates: msgspec.Raw = msgspec.Raw()


def _lines(node: _Node, name: str) -> Iterator[Line]:
    """Every line under a node, with the name of the feature that holds it."""
    name = next((str(value) for key, value in (node.properties or {}).items() if key.lower() == "name" and value), name)
    paths = []
    if node.type == "LineString":
        paths = [msgspec.json.decode(node.coordinates, type=Positions)]
    elif node.type in ("MultiLineString", "Polygon"):
        paths = msgspec.json.decode(node.coordinates, type=list[Positions])
    elif node.type == "MultiPolygon":
        paths = [ring for rings in msgspec.json.decode(node.coordinates, type=list[list[Positions]]) for ring in rings]
    yield from (line_of(name, path, ring=node.type.endswith("Polygon")) for path in paths)
    for child in (*node.features, *node.geometries, *([node.geometry] if node.geometry else [])):
        yield from _lines(child, name)


def geojson_lines(text: str, name: str) -> list[Line]:
    try:
        return list(_lines(msgspec.json.decode(text, type=_Node), name))
    except (msgspec.DecodeError, RecursionError) as error:
        raise RaceError(f"The file is not valid GeoJSON: {error}") from None
