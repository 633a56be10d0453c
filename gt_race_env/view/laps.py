"""A recording cut into laps, and choosing which of them to compare."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.race.state import RUNNING
from gt_race_env.view.recording import Recording
from gt_race_env.view.recording.frames import clock, shortened

BEST, ALL = "best", "all"
USUAL_LAPS = 3  # compared from one file when none are named
_ROUNDING = 1e-6  # s


@dataclass(frozen=True, eq=False)
class Lap:
    """One lap of one car, as far as a recording holds it."""

    source: str  # what the recording is called
    recording: Recording
    car: int
    number: int  # from 1
    rows: slice  # of the recording's frames
    seconds: float | None  # None if it was not completed
    valid: bool

    @property
    def driver(self) -> str:
        return self.recording.meeting.entrants[self.car].driver

    @property
    def caption(self) -> str:
        outcome = "unfinished" if self.seconds is None else clock(self.seconds) + ("" if self.valid else " (invalid)")
        return f"#{self.car} {shortened(self.driver)}, lap {self.number}, {outcome}"

    @property
    def _reach(self) -> slice:
        """The rows, and one more on each side so that they cover the line."""
        return slice(max(self.rows.start - 1, 0), self.rows.stop + (self.seconds is not None))

    @property
    def frames(self) -> np.ndarray:
        return self.recording.frames[self._reach, self.car]

    @cached_property
    def distance(self) -> np.ndarray:
        """Metres past the line, beside `frames`."""
        return self.frames["progress"] - (self.number - 1) * self.recording.meeting.track.length

    def time_at(self, distances: np.ndarray) -> np.ndarray:
        """Return the lap's clock on first reaching each distance, or NaN where the recording does not show that."""
        began, resumed = self.recording.frames["lap_start"][[self.rows.start, self.rows.stop - 1], self.car]
        times, distance = self.recording.times[self._reach] - began, self.distance.copy()
        if self.seconds is not None:  # a car stops at the flag, part of the way through its last step
            # A respawn starts the car's own clock again.
            times[-1], distance[-1] = self.seconds + (resumed - began), self.recording.meeting.track.length
        return first_arrival(times, distance, distances)


def first_arrival(times: np.ndarray, progress: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Return when `progress`, which may stall or fall, first reached each mark, or NaN if `times` do not show it."""
    furthest = np.maximum.accumulate(progress)
    after = furthest.searchsorted(marks).clip(1, len(times) - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (marks - progress[after - 1]) / (progress[after] - progress[after - 1])
        arrivals = times[after - 1] + share * (times[after] - times[after - 1])
    return np.where((furthest[0] <= marks) & (marks <= furthest[-1]), arrivals, np.nan)


def time_lost(lap: Lap, reference: Lap, distances: np.ndarray) -> np.ndarray:
    """Return the seconds that `lap` has lost to `reference` at each distance, since the line or where both begin."""
    lost = lap.time_at(distances) - reference.time_at(distances)
    shared = np.flatnonzero(np.isfinite(lost))
    return lost - lost[shared[0]] if len(shared) and shared[0] else lost


def laps_of(source: str, recording: Recording, car: int) -> list[Lap]:
    """Return every lap that a car began in a recording, which is called `source`."""
    frames, times, timed = recording.frames[:, car], recording.times, recording.laps_of(car)
    raced = int(np.flatnonzero(frames["status"] == RUNNING).max(initial=-1)) + 1  # a retired car may respawn
    done = frames["laps"][: raced + 1].astype(int)
    # A respawn may move a car over the line either way, so a lap's time is found by when it ended.
    crossings = {int(times.searchsorted(lap.time - _ROUNDING)): (lap.seconds, lap.valid) for lap in timed}
    bounds = [0, *(np.flatnonzero(np.diff(done)) + 1).tolist(), len(done)]
    return [
        Lap(source, recording, car, int(done[start]) + 1, slice(start, stop), *crossings.get(stop, (None, False)))
        for start, stop in itertools.pairwise(bounds)
        if start < raced
    ]


def _merit(lap: Lap) -> tuple[int, float]:
    """Valid laps by time, then other whole laps, then parts of laps by the ground they cover."""
    if lap.seconds is not None and (lap.valid or lap.distance[0] <= 0):
        return not lap.valid, lap.seconds
    return 2, -np.ptp(lap.distance)


def _read_lap(text: str) -> int | str:
    word = str(text).strip().lower()
    if not (word in (BEST, ALL) or word.isdecimal()):
        raise RaceError(f"A lap is a number from 1, {BEST!r} or {ALL!r}, not {text!r}.")
    return int(word) if word.isdecimal() else word


def _pick(laps: list[Lap], wanted: int | str) -> list[Lap]:
    if wanted == BEST:
        return sorted(laps, key=_merit)[:1]
    return [lap for lap in laps if wanted in (ALL, lap.number)]


def choose_laps(recordings: dict[str, Recording], cars: Sequence[str], laps: Sequence[str]) -> list[Lap]:
    """Return some laps of some cars, for `save_plots` or `save_csv`.

    Args:
        recordings: The races, by what the plots and the CSV are to call them.
        cars: Each is a car's number, name or driver. An empty list means every car.
        laps: Each is a lap's number from 1, `"best"` or `"all"`.
    """
    wanted, chosen = [_read_lap(text) for text in laps], []
    for source, recording in recordings.items():
        numbers = [recording.number_of(car) for car in cars] or range(len(recording.meeting.entrants))
        by_car = [laps_of(source, recording, number) for number in dict.fromkeys(numbers)]
        for each in wanted:
            if not any(_pick(own, each) for own in by_car):
                seen = [lap.number for own in by_car for lap in own]
                held = f"laps {min(seen)} to {max(seen)}" if seen else "no laps"
                raise RaceError(f"There is no lap {each} in {source}, which holds {held} of the cars asked for.")
        chosen += [lap for own in by_car for each in wanted for lap in _pick(own, each)]
    return list(dict.fromkeys(chosen))


def laps_to_compare(recordings: dict[str, Recording], cars: Sequence[str], laps: Sequence[str]) -> list[Lap]:
    """Return laps as `choose_laps` does, the best first. Where `cars` or `laps` is empty, it picks a few good ones."""
    chosen: list[Lap] = []
    most = USUAL_LAPS if len(recordings) == 1 else 1
    for source, recording in recordings.items():
        driven = recording.rewards.shape[1]
        candidates = list(cars) or [str(number) for number in range(driven)]
        lone = len(candidates) == 1 and not laps
        found = sorted(choose_laps({source: recording}, candidates, laps or [ALL if lone else BEST]), key=_merit)
        leaders = list(dict.fromkeys(lap.car for lap in found))[: None if cars else most]
        chosen += [lap for lap in found if lap.car in leaders][: most if lone else None]
    return sorted(chosen, key=_merit)
