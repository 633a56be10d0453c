"""A car's specification and the TOML file that holds it."""

import functools
import itertools
import math
import os
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gt_race_env.documents import check_format, parse_toml
from gt_race_env.errors import RaceError

FORMAT_VERSION = 1
MAX_GEARS = 10
MAX_FILE_BYTES = 100_000
_MOST_TIPPING = 1.1  # friction × centre of mass height, as a multiple of the car's own
_SHIPPED = Path(__file__).parent / "cars"

Share = Annotated[float, Meta(ge=0, le=1)]
Inertia = Annotated[float, Meta(ge=10, le=50_000)]
Spring = Annotated[float, Meta(ge=5_000, le=1e6)]
Damper = Annotated[float, Meta(ge=200, le=50_000)]
AntiRoll = Annotated[float, Meta(ge=0, le=1e6)]
Friction = Annotated[float, Meta(ge=0.05, le=3)]
PeakSlip = Annotated[float, Meta(ge=0.04, le=0.3)]
Rpm = Annotated[float, Meta(ge=0, le=30_000)]
Torque = Annotated[float, Meta(ge=0, le=5_000)]
Ratio = Annotated[float, Meta(ge=0.5, le=40)]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Body(_Table, frozen=True):
    mass: Annotated[float, Meta(ge=100, le=6_000)]
    length: Annotated[float, Meta(ge=1.5, le=7)]
    width: Annotated[float, Meta(ge=1, le=2.6)]
    height: Annotated[float, Meta(ge=0.6, le=3)]
    wheelbase: Annotated[float, Meta(ge=1, le=5)]
    track_width: Annotated[float, Meta(ge=0.8, le=2.6)]
    centre_of_mass_height: Annotated[float, Meta(ge=0.1, le=1.2)]
    front_weight_share: Annotated[float, Meta(ge=0.25, le=0.75)]
    inertia: tuple[Inertia, Inertia, Inertia]

    def __post_init__(self) -> None:
        if self.wheelbase > self.length or self.track_width > self.width:
            raise RaceError("the wheels lie outside the body: wheelbase and track_width must fit length and width")


class Suspension(_Table, frozen=True):
    spring: tuple[Spring, Spring]
    damper: tuple[Damper, Damper]
    anti_roll: tuple[AntiRoll, AntiRoll]
    travel: Annotated[float, Meta(ge=0.01, le=0.4)]


class Tyres(_Table, frozen=True):
    radius: Annotated[float, Meta(ge=0.1, le=0.7)]
    wheel_inertia: Annotated[float, Meta(ge=0.02, le=30)]
    friction: tuple[Friction, Friction]
    load_sensitivity: Annotated[float, Meta(ge=0, le=0.2)]
    peak_slip_ratio: PeakSlip
    peak_slip_angle: tuple[PeakSlip, PeakSlip]
    shape: Annotated[float, Meta(ge=1.2, le=1.8)]
    rolling_resistance: Annotated[float, Meta(ge=0, le=0.05)]


class Drivetrain(_Table, frozen=True):
    torque_curve: Annotated[tuple[tuple[Rpm, Torque], ...], Meta(min_length=2)]
    launch_rpm: Rpm
    engine_inertia: Annotated[float, Meta(ge=0, le=2)]
    engine_braking: Torque
    gears: Annotated[tuple[Ratio, ...], Meta(min_length=1, max_length=MAX_GEARS)]
    efficiency: Annotated[float, Meta(ge=0.5, le=1)]
    shift_time: Annotated[float, Meta(ge=0, le=1)]
    front_drive_share: Share
    differential_lock: Share

    def __post_init__(self) -> None:
        if any(low[0] >= high[0] for low, high in itertools.pairwise(self.torque_curve)):
            raise RaceError("torque_curve must list [rpm, torque] pairs by rising rpm")
        if any(low <= high for low, high in itertools.pairwise(self.gears)):
            raise RaceError("gears must list engine turns per wheel turn from first gear down, each below the last")
        if self.launch_rpm >= self.torque_curve[-1][0]:
            raise RaceError("launch_rpm must be below the last rpm of torque_curve, which is the rev limit")

    @property
    def rev_limit(self) -> float:
        """In rad/s."""
        return self.torque_curve[-1][0] * math.tau / 60


class Brakes(_Table, frozen=True):
    torque: Annotated[float, Meta(ge=100, le=100_000)]
    front_share: Share


class Aero(_Table, frozen=True):
    drag_area: Annotated[float, Meta(ge=0.1, le=8)]
    downforce_area: Annotated[float, Meta(ge=0, le=8)]
    front_share: Share


class Steering(_Table, frozen=True):
    lock: Annotated[float, Meta(ge=0.1, le=0.8)]
    rate: Annotated[float, Meta(ge=1, le=120)]


class Aids(_Table, frozen=True):
    abs: bool
    traction_control: bool


class Car(_Table, frozen=True):
    """Everything that the physics knows of a car. `docs/cars.md` gives each field's meaning."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    body: Body
    suspension: Suspension
    tyres: Tyres
    drivetrain: Drivetrain
    brakes: Brakes
    aero: Aero
    steering: Steering
    aids: Aids

    def with_grip(self, scale: float) -> Car:
        """Return this car with its friction scaled, and lowered if need be, so that it slides before it tips over."""
        front, rear = self.tyres.friction
        tyres = msgspec.structs.replace(self.tyres, friction=(front * scale, rear * scale))
        height = self.body.centre_of_mass_height * min(1.0, _MOST_TIPPING / scale)
        body = msgspec.structs.replace(self.body, centre_of_mass_height=height)
        return msgspec.structs.replace(self, tyres=tyres, body=body)


def shipped_cars() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _SHIPPED.glob("*.toml")))


def load_car(name_or_path: str | os.PathLike[str] | Car) -> Car:
    """Load the car that `name_or_path` gives: a shipped name, or a TOML file."""
    if isinstance(name_or_path, Car):
        return name_or_path
    if isinstance(name_or_path, str) and name_or_path.lower() in shipped_cars():
        return _shipped_car(name_or_path.lower())
    if not isinstance(name_or_path, str | os.PathLike) or not Path(name_or_path).expanduser().is_file():
        raise RaceError(f"Unknown car {name_or_path!r}. Choose {', '.join(shipped_cars())} or a TOML file's path.")
    return _read_car(Path(name_or_path).expanduser())


@functools.cache
def _shipped_car(name: str) -> Car:
    return _read_car(_SHIPPED / f"{name}.toml")


def _read_car(path: Path) -> Car:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise RaceError(f"{path} is too large for a car file: the limit is {MAX_FILE_BYTES:,} bytes.")
    try:
        fields = _lower_keys(parse_toml(path.read_text(encoding="utf-8-sig")))
        check_format(fields.pop("version", None), FORMAT_VERSION, "it", "version")
        fields = {"name": path.stem} | fields
        if "base" in fields:
            fields = _on_base(fields)
        return msgspec.convert(fields, Car)
    except UnicodeDecodeError as error:
        raise RaceError(f"Car file {path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, msgspec.ValidationError) as error:
        cause = str(error).rstrip(".")
        raise RaceError(f"Car file {path}: {cause}. Values are in SI units; see docs/cars.md.") from error


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): _lower_keys(value) if isinstance(value, dict) else value for key, value in table.items()}
    if len(lowered) < len(table):
        raise RaceError(f"a key appears twice, in different letter case, among {', '.join(table)}")
    return lowered


def _on_base(changes: dict[str, Any]) -> dict[str, Any]:
    """The shipped car that `base` names, with the file's values laid over it."""
    base = str(changes.pop("base")).lower()
    if base not in shipped_cars():
        raise RaceError(f"base is {base!r}, but must be one of {', '.join(shipped_cars())}")
    fields = msgspec.to_builtins(_shipped_car(base))
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(fields.get(key), dict)
        fields[key] = fields[key] | value if both_tables else value
    return fields
