"""Turning a name, a seed or a path into a track."""

import contextlib
import functools
import numbers
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gt_race_maps

from gt_race_env.errors import RaceError
from gt_race_env.track.fitness import raceable
from gt_race_env.track.formats import Source, read_file
from gt_race_env.track.generator import generate_layout
from gt_race_env.track.ribbon import Track, build_track
from gt_race_env.track.road import NARROWEST_ROAD, REVERSED, WIDEST_ROAD

MAPS = Path(gt_race_maps.__file__).parent
GENERATED = "generated:"
CACHED_TRACKS = 32
SCALES = (1e-6, 1e6)


@functools.cache
def shipped_tracks() -> tuple[str, ...]:
    """The names of the circuits that come with the package."""
    return tuple(sorted(path.stem for path in MAPS.glob("*.toml")))


def load_track(
    name_or_path: str | os.PathLike[str] | Track,
    *,
    width: float | None = None,
    scale: float = 1.0,
    reverse: bool = False,
) -> Track:
    """Load a shipped circuit by name, "generated:SEED", or a track file.

    `scale` multiplies the coordinates and any widths that the source gives. `width`, in metres, then replaces
    those widths; a file without any gets 12 m. `reverse` drives the lap the other way round, as does a name or
    path that ends in ":reversed". Raises RaceError, with the cause, if there is no such circuit.
    """
    if isinstance(name_or_path, Track):
        if width is not None or scale != 1.0:
            raise RaceError("A Track cannot be resized. Pass width and scale with its name or path.")
        return name_or_path.reversed() if reverse else name_or_path
    name_or_path, reverse = _direction(name_or_path, reverse)
    _check_request(name_or_path, width, scale)
    name = _built_in_name(name_or_path)
    # Files are read afresh each time, because they may have been edited.
    return (_load_cached if name else _load)(name or name_or_path, width, scale, reverse)


def load_source(
    name_or_path: str | os.PathLike[str], *, width: float | None = None, scale: float = 1.0, reverse: bool = False
) -> Source:
    """What `load_track` builds its track from."""
    name_or_path, reverse = _direction(name_or_path, reverse)
    _check_request(name_or_path, width, scale)
    source = _read(name_or_path).resized(width, scale)
    return replace(source, labels=replace(source.labels, reverse=source.labels.reverse != reverse))


def _read(name_or_path: str | os.PathLike[str]) -> Source:
    name = _built_in_name(name_or_path)
    path = MAPS / f"{name}.toml" if name else Path(name_or_path).expanduser()
    if name.startswith(GENERATED):
        seed = name.removeprefix(GENERATED).strip()
        if not seed.isdecimal():
            raise RaceError(f'The seed in {name_or_path!r} must be a whole number from 0 up, as in "generated:7".')
        return generate_layout(int(seed))
    if not path.is_file():
        raise RaceError(
            f"There is no track or file named {os.fspath(name_or_path)!r}. "
            f'Give one of {", ".join(shipped_tracks())}, "generated:SEED", or the path of a track file.'
        )
    with _blaming(name_or_path):
        return read_file(path)


def track_from(source: Source, origin: str | os.PathLike[str]) -> Track:
    """Build a source's track. `origin` is named in any error."""
    with _blaming(origin):
        road, labels = source.trace()
        track = build_track(raceable(road), labels)
    return track.reversed() if labels.reverse else track


def _load(name_or_path: str | os.PathLike[str], width: float | None, scale: float, reverse: bool) -> Track:
    return track_from(load_source(name_or_path, width=width, scale=scale, reverse=reverse), name_or_path)


_load_cached = functools.lru_cache(maxsize=CACHED_TRACKS)(_load)


def _direction(name_or_path: str | os.PathLike[str], reverse: bool) -> tuple[str | os.PathLike[str], bool]:
    """The name or path without its ":reversed", and whether the circuit is to be turned round."""
    if reverse not in (True, False):
        raise RaceError(f"reverse must be True or False, not {reverse!r}.")
    if isinstance(name_or_path, str | os.PathLike) and (text := os.fspath(name_or_path).strip()).lower().endswith(
        REVERSED
    ):
        return text[: -len(REVERSED)], not reverse
    return name_or_path, bool(reverse)


def _built_in_name(name_or_path: str | os.PathLike[str]) -> str:
    """The shipped or generated circuit that is meant, or "" for a file."""
    name = name_or_path.strip().lower() if isinstance(name_or_path, str) else ""
    return name if name in shipped_tracks() or name.startswith(GENERATED) else ""


def _check_request(name_or_path: object, width: float | None, scale: float) -> None:
    if not isinstance(name_or_path, str | os.PathLike):
        raise RaceError(f'A track is a name, "generated:SEED", a path or a Track, not {name_or_path!r}.')
    if width is not None and not (isinstance(width, numbers.Real) and NARROWEST_ROAD <= width <= WIDEST_ROAD):
        raise RaceError(f"width must be from {NARROWEST_ROAD:g} to {WIDEST_ROAD:g} m, not {width!r}.")
    if not (isinstance(scale, numbers.Real) and SCALES[0] <= scale <= SCALES[1]):
        raise RaceError(f"scale must be a positive number from {SCALES[0]:g} to {SCALES[1]:g}, not {scale!r}.")


@contextlib.contextmanager
def _blaming(origin: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise RaceError(f"{os.fspath(origin)}: {error}") from None
