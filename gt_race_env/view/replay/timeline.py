"""The events that the page lists: the stewards' log, the passes and the retirements, in the order of their times."""

import math
from typing import Any

import msgspec
import numpy as np

from gt_race_env.physics.constants import TICK
from gt_race_env.race.state import RETIRED
from gt_race_env.race.stewards.limits import SAME_TRIP
from gt_race_env.view.passes import find_passes
from gt_race_env.view.recording import Recording
from gt_race_env.view.recording.file_format import Event

_CONSEQUENCES = ("knocked_off", "time_gained")  # of an earlier contact between the same two cars
_ROUNDING = 1e-6  # frames


def timeline(recording: Recording) -> list[dict[str, Any]]:
    """Return each event's fields, with the first `frame` that shows it and the time at which its cause `began`."""
    events = sorted(recording.events + find_passes(recording) + _retirements(recording), key=lambda event: event.time)
    frames, last_frame = recording.frames, len(recording.times) - 1
    beyond_limits = [recording.times[flags > 0] for flags in (frames["off_course"] + frames["wall_contact"]).T]
    latest_contacts: dict[frozenset[int | None], float] = {}
    described = []
    for event in events:
        pair, began = frozenset((event.car, event.other)), event.time
        if event.kind == "track_limits":
            began = _start_of_trip(beyond_limits[event.car], event.time, recording.step)
        elif event.kind in _CONSEQUENCES:
            began = latest_contacts.get(pair, began)
        elif event.kind != "pass":
            latest_contacts[pair] = began
        frame = math.ceil((event.time - recording.times[0]) / recording.step - _ROUNDING)
        described.append(msgspec.structs.asdict(event) | {"frame": min(max(frame, 0), last_frame), "began": began})
    return described


def _retirements(recording: Recording) -> list[Event]:
    retired = recording.frames["status"] == RETIRED
    frames, cars = np.nonzero(retired[1:] & ~retired[:-1])
    return [
        Event(time, "retirement", car, None, 0.0, True)
        for time, car in zip(recording.times[frames + 1].tolist(), cars.tolist(), strict=True)
    ]


def _start_of_trip(beyond_limits: np.ndarray, charged: float, step: float) -> float:
    """When a car left the road, from the times of its frames beyond the limits and of the charge for the trip."""
    index = int(beyond_limits.searchsorted(charged + step / 2)) - 1
    while index > 0 and beyond_limits[index] - beyond_limits[index - 1] <= SAME_TRIP * TICK + step:
        index -= 1
    return float(beyond_limits[index]) - step if index >= 0 else charged
