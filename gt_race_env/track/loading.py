"""Turning a name, a seed or a path into a track."""

import contextlib
import functools
import numbers
import os
import warnings
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gt_race_maps
import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.fitness import raceable
from gt_race_env.track.formats import Source, read_edge, read_file
from gt_race_env.track.formats.lines import read_edges
from gt_race_env.track.generator import generate_layout
from gt_race_env.track.layout import Layout
from gt_race_env.track.realistic import realistic_layout
from gt_race_env.track.ribbon import Track, build_track
from gt_race_env.track.ring import ahead
from gt_race_env.track.road import LONGEST_LAP, NARROWEST_ROAD, REVERSED, SHORTEST_LAP, WIDEST_ROAD
from gt_race_env.track.speedway import speedway_layout
from gt_race_env.track.survey import Survey, check_not_degrees
from gt_race_env.track.tidying import tidied

MAPS = Path(gt_race_maps.__file__).parent
GENERATORS: dict[str, Callable[[int], Layout]] = {
    "generated:": generate_layout,
    "realistic:": realistic_layout,
    "speedway:": speedway_layout,
}
CACHED_TRACKS = 128  # both splits of all the named tasks
SCALES = (1e-6, 1e6)
LENGTH_ROUNDS = 2


@functools.cache
def shipped_tracks() -> tuple[str, ...]:
    """The names of the circuits that come with the package."""
    return tuple(sorted(path.stem for path in MAPS.glob("*.toml")))


def load_track(
    name_or_path: str | os.PathLike[str] | Track,
    *,
    width: float | None = None,
    scale: float = 1.0,
    length: float | None = None,
    reverse: bool = False,
    other_edge: str | os.PathLike[str] | None = None,
) -> Track:
    """Load a shipped circuit by name, "generated:SEED", "realistic:SEED", or a track file.

    Args:
        name_or_path: The circuit. A name or path that ends in ":reversed" is driven the other way round.
        width: The road's width in metres, in place of the source's. A file without any gets 12 m.
        scale: Multiplies the coordinates and any widths that the source gives.
        length: The lap's real length in metres, from which the scale is worked out.
        reverse: Whether to drive the lap the other way round.
        other_edge: A second KML or GeoJSON file. The two files then hold the road's two edges.

    Raises:
        RaceError: There is no such circuit. The message gives the cause.
    """
    if isinstance(name_or_path, Track):
        if (width, scale, length, other_edge) != (None, 1.0, None, None):
            raise RaceError("A Track cannot be resized. Pass width, scale and length with its name or path.")
        return name_or_path.reversed() if reverse else name_or_path
    _check_request(name_or_path, width, scale, length, reverse, other_edge)
    # Files are read afresh each time, because they may have been edited.
    cached = isinstance(name_or_path, str) and _built_in_name(name_or_path.removesuffix(REVERSED))
    load: Callable[..., Track] = _load_cached if cached else _load
    return load(name_or_path, width=width, scale=scale, length=length, reverse=reverse, other_edge=other_edge)


def load_source(
    name_or_path: str | os.PathLike[str],
    *,
    width: float | None = None,
    scale: float = 1.0,
    length: float | None = None,
    reverse: bool = False,
    other_edge: str | os.PathLike[str] | None = None,
) -> Source:
    """What `load_track` builds its track from."""
    _check_request(name_or_path, width, scale, length, reverse, other_edge)
    if (text := os.fspath(name_or_path).strip()).lower().endswith(REVERSED):
        name_or_path, reverse = text[: -len(REVERSED)], not reverse
    source = _read(name_or_path) if other_edge is None else _read_pair(name_or_path, other_edge)
    with _blaming(name_or_path):
        source = _sized(source, width, scale) if length is None else _at_length(source, width, length)
    if isinstance(source, Survey) and not source.directed and not reverse:
        direction = track_from(source, name_or_path).direction
        warnings.warn(
            f"{os.fspath(name_or_path)}: a polygon, or a pair of edges drawn in opposite directions, does not say "
            f"which way the circuit is raced. It was read as {direction}. If that is wrong, pass reverse=True or "
            "--reverse. gt-race track import writes a file that keeps the direction.",
            stacklevel=4,
        )
    return replace(source, labels=replace(source.labels, reverse=source.labels.reverse != reverse))


def _sized(source: Source, width: float | None, scale: float) -> Source:
    resized = source.resized(width, scale)
    if isinstance(resized, Layout) or resized.tidy:
        return resized
    if scale == 1.0 and (implied := resized.implied_scale) != 1.0:
        raise RaceError(
            f"The file's own distance column makes the lap {implied:g} times as long as its positions do in metres. "
            f"If that column is right, pass scale={implied:g} or --scale {implied:g}. If not, name the positions' "
            "unit in the header, as in x_m."
        )
    return tidied(resized)


def _at_length(source: Source, width: float | None, length: float) -> Source:
    """Smoothing and rounded corners shorten a lap, so the scale is corrected by the tracks that it gives."""
    if isinstance(source, Survey):
        outline, source = source.points, replace(source, implied_scale=1.0)
        check_not_degrees(outline)
    else:
        outline = np.array([complex(point.x, point.y) for point in source.waypoints])
    scale = length / max(float(np.abs(ahead(outline) - outline).sum()), length / SCALES[1])
    for _ in range(LENGTH_ROUNDS):
        scale *= length / _build(_sized(source, width, scale)).length
    return _sized(source, width, scale)


def _read_pair(*names: str | os.PathLike[str]) -> Survey:
    edges = []
    for name in names:
        with _blaming(name):
            if not (path := Path(name).expanduser()).is_file():
                raise RaceError("There is no such file. Each of two edges must be in a KML or GeoJSON file.")
            edges.append(read_edge(path))
    with _blaming(names[0]):
        return read_edges(edges[0], edges[1], Path(names[0]).stem)


def _read(name_or_path: str | os.PathLike[str]) -> Source:
    name = _built_in_name(name_or_path)
    path = MAPS / f"{name}.toml" if name else Path(name_or_path).expanduser()
    kind, colon, seed = name.partition(":")
    if colon:
        if not seed.strip().isdecimal():
            raise RaceError(f'The seed in {name_or_path!r} must be a whole number from 0 up, as in "{kind}:7".')
        return GENERATORS[kind + colon](int(seed))
    if not path.is_file():
        raise RaceError(
            f"There is no track or file named {os.fspath(name_or_path)!r}. "
            f'Give one of {", ".join(shipped_tracks())}, "generated:SEED", "realistic:SEED", or the path of a file.'
        )
    with _blaming(name_or_path):
        return read_file(path)


def track_from(source: Source, origin: str | os.PathLike[str]) -> Track:
    """Build a source's track. `origin` is named in any error."""
    with _blaming(origin):
        return _build(source)


def _build(source: Source) -> Track:
    road, labels = source.trace()
    track = build_track(raceable(road), labels)
    return track.reversed() if labels.reverse else track


def _load(name_or_path: str | os.PathLike[str], **options: Any) -> Track:
    return track_from(load_source(name_or_path, **options), name_or_path)


_in_use: weakref.WeakValueDictionary[tuple[object, ...], Track] = weakref.WeakValueDictionary()


@functools.lru_cache(maxsize=CACHED_TRACKS)
def _load_cached(name: str, **options: Any) -> Track:
    """The latest few tracks are kept. One that is still in use is shared too, with its racing lines and plans."""
    request = (name, *options.values())
    return _in_use.get(request) or _in_use.setdefault(request, _load(name, **options))


def _built_in_name(name_or_path: str | os.PathLike[str]) -> str:
    """The shipped or generated circuit that is meant, or "" for a file."""
    name = name_or_path.strip().lower() if isinstance(name_or_path, str) else ""
    return name if name in shipped_tracks() or name.startswith(tuple(GENERATORS)) else ""


def _check_request(
    name_or_path: object, width: float | None, scale: float, length: float | None, reverse: bool, other_edge: object
) -> None:
    if not isinstance(name_or_path, str | os.PathLike):
        raise RaceError(
            f'A track is a name, "generated:SEED", "realistic:SEED", a path or a Track, not {name_or_path!r}.'
        )
    if width is not None and not (isinstance(width, numbers.Real) and NARROWEST_ROAD <= width <= WIDEST_ROAD):
        raise RaceError(f"width must be from {NARROWEST_ROAD:g} to {WIDEST_ROAD:g} m, not {width!r}.")
    if not (isinstance(scale, numbers.Real) and SCALES[0] <= scale <= SCALES[1]):
        raise RaceError(f"scale must be a positive number from {SCALES[0]:g} to {SCALES[1]:g}, not {scale!r}.")
    if length is not None and not (isinstance(length, numbers.Real) and SHORTEST_LAP <= length <= LONGEST_LAP):
        raise RaceError(f"length must be in metres, from {SHORTEST_LAP:g} to {LONGEST_LAP:,.0f}, not {length!r}.")
    if length is not None and scale != 1.0:
        raise RaceError("length sets the scale, so give only one of them.")
    if reverse not in (True, False):
        raise RaceError(f"reverse must be True or False, not {reverse!r}.")
    if not isinstance(other_edge, str | os.PathLike | None):
        raise RaceError(f"other_edge must be the path of a file, not {other_edge!r}.")


@contextlib.contextmanager
def _blaming(origin: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except RaceError as error:
        raise RaceError(f"{os.fspath(origin)}: {error}") from None
