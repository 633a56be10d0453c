"""The file that holds one recorded race, and reading it.

A fixed preamble is followed by blocks: a Start, any number of Steps, and a Finish if the race ended. Each is a
length and a Zstandard frame of MessagePack. The preamble says where the last whole block ends, so what a killed writer
left half done is ignored, while a file that lost its end on the way here is noticed.
"""

import os
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec
import numpy as np
import zstandard

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.race.state import MAX_CARS
from gt_race_env.track.corners import Corner
from gt_race_env.track.ribbon import Track
from gt_race_env.track.stations import STATION
from gt_race_env.view.frames import COLUMNS, FRAME, Entrant, Meeting, Moment, between
from gt_race_env.view.packing import unpack

FORMAT_VERSION = 1
MAGIC = b"GTRACE\r\n"
PREAMBLE = struct.Struct("<8sIQ")  # the magic, the version, and the length of the file's whole blocks
BLOCK_LENGTH = struct.Struct("<I")
MAX_CAR_STEPS = 4_000_000  # in one file: 20 cars for over five hours, and 1.3 GB in memory
_MAX_BLOCK_BYTES = 64 * 2**20

_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Event(msgspec.Struct, array_like=True):
    """A lap, a stewards' verdict, a recovery or a pass. Cars are given by number."""

    time: float  # s
    kind: str
    car: int
    other: int | None
    seconds: float  # of the lap, or of the penalty
    valid: bool  # of a lap


class Result(msgspec.Struct):
    """A row of `env.results()`."""

    name: str
    position: int
    status: str
    race_time: float
    penalty: float
    lap_times: list[float]
    laps_valid: list[bool]
    best_lap: float | None
    faults: int
    progress: float


class Circuit(msgspec.Struct):
    name: str
    length: _Positive  # m
    corners: list[Corner]
    columns: dict[str, _Positive]  # of the stations, with their resolutions
    stations: bytes  # packed


class Start(msgspec.Struct, tag=True):
    circuit: Circuit
    entrants: Annotated[tuple[Entrant, ...], msgspec.Meta(min_length=1, max_length=MAX_CARS)]
    laps: int | None
    time: float  # s, of the first frame
    step: _Positive  # s
    columns: dict[str, _Positive]  # of each car in a frame, with their resolutions
    driven: Annotated[int, msgspec.Meta(ge=1, le=MAX_CARS)]  # the first cars, which get rewards
    reward_names: list[str]


class Steps(msgspec.Struct, tag=True):
    frames: bytes  # packed, a row for each step
    rewards: bytes  # little-endian float32, by term, driven car and step
    events: list[Event]


class Finish(msgspec.Struct, tag=True):
    results: list[Result]


Block = Start | Steps | Finish


@dataclass(frozen=True, eq=False)
class Recording:
    """A recorded race. The first frame is the start, and each later one follows a step."""

    meeting: Meeting
    times: np.ndarray  # s, by frame
    frames: np.ndarray  # FRAME, by frame and car
    reward_names: list[str]
    rewards: np.ndarray  # weighted, by frame, driven car and term
    events: list[Event]
    results: list[Result] | None  # None if the recording stops before the race was decided

    @property
    def step(self) -> float:
        """Seconds from one frame to the next."""
        return float(self.times[1] - self.times[0])

    def table(self) -> np.ndarray:
        """The frames as plain numbers, by frame, car and entry of `COLUMNS`."""
        return self.frames[..., None].view(np.float64)

    def with_drivers(self, drivers: Mapping[str, str]) -> "Recording":
        """The same race with other names in the standings: {"car_0": "QR-SAC"}."""
        entrants = list(self.meeting.entrants)
        for car, driver in drivers.items():
            number = self.number_of(car)
            entrants[number] = msgspec.structs.replace(entrants[number], driver=driver)
        return replace(self, meeting=self.meeting._replace(entrants=tuple(entrants)))

    def number_of(self, car: str | int) -> int:
        """A car's number, from that number, its name or its driver."""
        numbered = list(enumerate(self.meeting.entrants))
        known = {entrant.driver: number for number, entrant in reversed(numbered)}
        known |= {key: number for number, entrant in numbered for key in (str(number), entrant.name)}
        if str(car) not in known:
            checks.choice("car", car, [entrant.name for entrant in self.meeting.entrants])
        return known[str(car)]

    def laps_of(self, number: int) -> list[Event]:
        return [event for event in self.events if event.kind == "lap" and event.car == number]

    def moment(self, time: float) -> Moment:
        index = int(np.clip(self.times.searchsorted(time, "right") - 1, 0, len(self.times) - 2))
        before, after = (Moment(float(self.times[row]), self.frames[row]) for row in (index, index + 1))
        return between(before, after, (time - before.time) / self.step)


def load_recording(path: str | os.PathLike[str]) -> Recording:
    """Read what the `record` option or `gt-race race --record` wrote."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise RaceError(f"There is no recording at {source}. Make one with: gt-race race --record FILE")
    with source.open("rb") as file:
        end = _read_preamble(file, source)
        try:
            return _assemble(_blocks(file, end))
        except (zstandard.ZstdError, struct.error, ValueError, msgspec.DecodeError) as error:
            raise RaceError(f"The recording {source} is damaged ({error}). Copy or record it again.") from error


def _read_preamble(file: BinaryIO, source: Path) -> int:
    preamble, size = file.read(PREAMBLE.size), source.stat().st_size
    if not preamble.startswith(MAGIC):
        raise RaceError(f"{source} is not a gt-race-env recording. Make one with: gt-race race --record FILE")
    _, version, end = PREAMBLE.unpack(preamble.ljust(PREAMBLE.size, b"\0"))
    if version > FORMAT_VERSION:
        raise RaceError(f"{source} was recorded by a newer gt-race-env. Upgrade to open it.")
    if size <= PREAMBLE.size or size < end:
        raise RaceError(f"The recording {source} is cut off after {size:,} bytes. Copy or record it again.")
    return end


def _blocks(file: BinaryIO, end: int) -> Iterator[Block]:
    decoder, decompressor = msgspec.msgpack.Decoder(Block), zstandard.ZstdDecompressor()
    while file.tell() < end:
        (length,) = BLOCK_LENGTH.unpack(file.read(BLOCK_LENGTH.size))
        compressed = file.read(min(length, _MAX_BLOCK_BYTES))
        if not 0 <= zstandard.frame_content_size(compressed) <= _MAX_BLOCK_BYTES:
            raise RaceError("a block is too large")
        yield decoder.decode(decompressor.decompress(compressed))


def _unpack_columns(packed: bytes, stored: dict[str, float], wanted: list[str], repeats: int) -> np.ndarray:
    """The wanted columns, found by name, by row and repeat."""
    order = [list(stored).index(name) for name in wanted]
    table = unpack(packed, list(stored.values()), repeats * len(stored))
    return table.reshape(len(table), repeats, len(stored)).take(order, axis=2)


def _assemble(blocks: Iterator[Block]) -> Recording:
    start = next(blocks, None)
    if not isinstance(start, Start):
        raise RaceError("it has no start")
    count, circuit = len(start.entrants), start.circuit
    stations = _unpack_columns(circuit.stations, circuit.columns, list(STATION.names or ()), 1).view(STATION).ravel()
    track = Track(circuit.name, circuit.length, stations, tuple(circuit.corners))
    frames, rewards, events, results, steps = [], [], [], None, 0
    for block in blocks:
        if isinstance(block, Steps):
            frames.append(_unpack_columns(block.frames, start.columns, list(COLUMNS), count))
            shape = (len(start.reward_names), start.driven, len(frames[-1]))
            rewards.append(np.frombuffer(block.rewards, "<f4").reshape(shape).T)
            events += block.events
            if (steps := steps + len(frames[-1])) * count > MAX_CAR_STEPS:
                raise RaceError(f"it holds over {MAX_CAR_STEPS:,} car-steps")
        elif isinstance(block, Finish):
            results = block.results
    if steps < 2:
        raise RaceError("it holds no steps")
    if not all(0 <= number < count for event in events for number in (event.car, event.other or 0)):
        raise RaceError("an event names a car that is not in the race")
    return Recording(
        Meeting(track, start.entrants, start.laps),
        start.time + start.step * np.arange(steps),
        np.concatenate(frames).view(FRAME)[..., 0],
        start.reward_names,
        np.concatenate(rewards),
        events,
        results,
    )
