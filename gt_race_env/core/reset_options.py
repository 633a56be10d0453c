"""What a caller may ask of one reset."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gt_race_env import checks
from gt_race_env.core.options import OPTION_NAMES
from gt_race_env.errors import RaceError
from gt_race_env.race.placements import read_placements
from gt_race_env.track.loading import load_track
from gt_race_env.track.ribbon import Track

_KEYS = ("cars", "grid", "track")

ResetRequest = Mapping[str, Any] | Sequence[Mapping[str, Any] | None] | None  # for all races, or for each


class ResetOptions(NamedTuple):
    placements: np.ndarray | None = None
    grid_slots: list[int] | None = None  # by car
    track: Track | None = None


def read_reset_options(options: ResetRequest, names: list[str], races: int) -> list[ResetOptions]:
    """What is asked of each race."""
    if options is None:
        return [ResetOptions()] * races
    if checks.is_list(options):
        return [read_reset_options(each, names, 1)[0] for each in checks.one_each("options", options, races, "races")]
    if not isinstance(options, Mapping):
        raise RaceError(f'options must be a dict, such as {{"track": "club"}}, not {options!r}.')
    for key in options:
        # Libraries pass keys of their own, so only one that was clearly meant for us is a mistake.
        if key not in _KEYS and (key in OPTION_NAMES or difflib.get_close_matches(str(key).lower(), _KEYS, cutoff=0.8)):
            raise RaceError(
                f"reset has no option {key!r}. It takes {', '.join(map(repr, _KEYS))}; all else is set when the env "
                "is made."
            )
    cars, grid, track = (options.get(key) for key in _KEYS)
    if cars is not None and grid is not None:
        raise RaceError('Give reset either "cars" or "grid": each says where the cars start.')
    placements = None if cars is None else read_placements(cars, names)
    slots = None if grid is None else _read_grid(grid, names)
    tracks = [None] * races if track is None else read_tracks(track, races)
    return [ResetOptions(placements, slots, each) for each in tracks]


def read_tracks(track: Any, races: int) -> list[Track]:
    """Each race's circuit, dealt in turn from one or a list."""
    names = checks.as_list(track)
    if not 1 <= len(names) <= races:
        raise RaceError(f"track lists {len(names)} circuits for {races} race(s). Give one, or up to one for each race.")
    tracks = [load_track(name) for name in names]
    return [tracks[race % len(tracks)] for race in range(races)]


def _read_grid(grid: Any, names: list[str]) -> list[int]:
    order = [str(name) for name in checks.as_list(grid)]
    if sorted(order) != sorted(names):
        raise RaceError(f'"grid" must name each car once, from pole back: {", ".join(names)}. It has {order}.')
    return [order.index(name) for name in names]
