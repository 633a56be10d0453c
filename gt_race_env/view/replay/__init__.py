"""A recorded race as one HTML page that needs nothing else. Its script and style lie beside this file."""

import base64
import html
import importlib.resources
import json
import os
import string
import zlib
from typing import Any

import msgspec
import numpy as np

from gt_race_env.files import atomic_path
from gt_race_env.race.state import STATUS_NAMES
from gt_race_env.track.ribbon import Track
from gt_race_env.view.drawing import livery, picture, scenery
from gt_race_env.view.outputs import output_path
from gt_race_env.view.passes import find_passes
from gt_race_env.view.recording import Recording
from gt_race_env.view.recording.frames import COLUMNS, LONGEST_GLIDE, WHEELS
from gt_race_env.view.recording.packing import pack

_SCRIPTS = ("data.js", "race.js", "scene.js", "panels.js", "player.js")
_FRAME_SECONDS = 0.1  # a faster recording is thinned to this
_UNSHOWN = ("z", "pitch", "roll", "offset", "last_lap_time")
_COARSER = {"tyre_load": 200, "slip_ratio": 0.01, "slip_angle": 0.005, "rpm": 100, "steering": 0.02}
_SCENERY_RESOLUTION = 0.04  # m
_REWARD_DIGITS = 3  # of the largest change in a term
_CENTRE_STRIDE = 2  # stations


class _Tables:
    """The page's numbers, packed one table after another."""

    def __init__(self) -> None:
        self.content = bytearray()

    def add(self, table: np.ndarray, resolutions: list[float]) -> dict[str, Any]:
        """Returns what the page needs to read the table."""
        at = len(self.content)
        self.content += pack(table.astype(float, copy=False), resolutions)
        return {"at": at, "rows": len(table), "columns": table[0].size, "resolutions": resolutions}

    def add_points(self, points: np.ndarray) -> dict[str, Any]:
        return self.add(np.column_stack([points.real.ravel(), points.imag.ravel()]), [_SCENERY_RESOLUTION])


def _circuit(track: Track, tables: _Tables) -> dict[str, Any]:
    layers = [
        {"colour": colour, "points": tables.add_points(outlines), "s": tables.add(s[:, None], [1])}
        for colour, outlines, _, s in scenery.from_above(track)
        if len(s)
    ]
    return {
        "name": track.name,
        "length": track.length,
        "corners": [corner._asdict() for corner in track.corners],
        "centre": tables.add_points(track.centre[::_CENTRE_STRIDE]),
        "centreSpacing": track.spacing * _CENTRE_STRIDE,
        "layers": layers,
    }


def _look() -> dict[str, Any]:
    """What makes the page's view match `rgb_array`."""

    def points(outline: np.ndarray) -> list[list[float]]:
        return np.column_stack([outline.real, outline.imag]).tolist()

    return {
        "liveries": livery.LIVERIES,
        "inks": livery.INKS,
        "silhouette": points(livery.SILHOUETTE),
        "parts": [(None if colour == livery.BODY else colour, points(outline)) for colour, outline in livery.PARTS],
        "brakeGlow": [(colour, points(outline)) for colour, outline in livery.BRAKE_GLOW],
        "braking": picture.BRAKING,
        "ghostOpacity": livery.GHOST_OPACITY,
        "numberAt": livery.NUMBER_AT,
        "meadow": scenery.MEADOW,
        "shadow": scenery.SHADOW,
        "sunlight": (scenery.SUNLIGHT.real, scenery.SUNLIGHT.imag),
        "ownStretch": scenery.OWN_STRETCH,
        "cameraChord": picture.CAMERA_CHORD,
        "longestGlide": LONGEST_GLIDE,
    }


def _rewards(recording: Recording, rows: np.ndarray, tables: _Tables) -> dict[str, Any]:
    """Running totals, so that neither rounding nor thinning builds up an error."""
    used = np.flatnonzero(recording.rewards.any(axis=(0, 1)))
    totals = recording.rewards[..., used].cumsum(axis=0, dtype=float)[rows]
    largest = np.abs(np.diff(totals, axis=0, prepend=0)).max(axis=(0, 1), initial=1e-9)
    resolutions = 10 ** (np.ceil(np.log10(largest)) - _REWARD_DIGITS)
    return {
        "names": [recording.reward_names[term] for term in used],
        "cars": totals.shape[1],
        "totals": tables.add(totals, resolutions.tolist()) if len(used) else None,
    }


def _describe(recording: Recording, followed: int, tables: _Tables) -> dict[str, Any]:
    count, meeting = len(recording.times), recording.meeting
    rows = np.append(np.arange(0, count - 1, max(round(_FRAME_SECONDS / recording.step), 1)), count - 1)
    coarser = {f"{name}{end}": size for name, size in _COARSER.items() for end in ("", *(f"_{w}" for w in WHEELS))}
    shown = {name: coarser.get(name, size) for name, size in COLUMNS.items() if name not in _UNSHOWN}
    frames = recording.table()[rows].take([list(COLUMNS).index(name) for name in shown], axis=2)
    events = sorted(recording.events + find_passes(recording), key=lambda event: event.time)
    return {
        "circuit": _circuit(meeting.track, tables),
        "look": _look(),
        "entrants": msgspec.to_builtins(meeting.entrants),
        "laps": meeting.laps,
        "followed": followed,
        "statuses": STATUS_NAMES,
        "wheels": WHEELS,
        "times": tables.add(recording.times[rows, None], [1e-3]),
        "channels": list(shown),
        "frames": tables.add(frames, list(shown.values())),
        "rewards": _rewards(recording, rows, tables),
        "events": [msgspec.structs.asdict(event) for event in events],
        "results": msgspec.to_builtins(recording.results),
    }


def save_page(recording: Recording, path: str | os.PathLike[str], car: str | int = 0) -> None:
    """Write the page, which opens following `car`."""
    target, tables = output_path(path, ".html", ".htm"), _Tables()
    description = _describe(recording, recording.number_of(car), tables)
    folder = importlib.resources.files(__package__)
    page = string.Template((folder / "page.html").read_text("utf-8")).substitute(
        title=html.escape(recording.meeting.track.name),
        style=(folder / "page.css").read_text("utf-8"),
        script="\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS),
        description=json.dumps(description, separators=(",", ":")).replace("<", r"\u003c"),  # so no name ends the tag
        tables=base64.b64encode(zlib.compress(tables.content)).decode(),
    )
    with atomic_path(target) as scratch:
        scratch.write_text(page, "utf-8")
