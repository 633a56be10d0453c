"""The reference lap: a quasi-steady speed profile along the racing line."""

import weakref
from dataclasses import dataclass

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.kernels.jit import Record, Records, entry, inline, kernel
from gt_race_env.kernels.lanes import maximum, minimum, sqrt
from gt_race_env.kernels.maths import total
from gt_race_env.kernels.packs import load
from gt_race_env.physics.car import Car
from gt_race_env.physics.constants import GRAVITY, MAX_SPEED
from gt_race_env.physics.drivetrain import drive_force, gear_for
from gt_race_env.physics.model import build_model
from gt_race_env.physics.tyres import load_factor
from gt_race_env.track.racing_line import RacingLine, racing_line
from gt_race_env.track.ribbon import Track

EDGE_MARGIN = 0.2  # m between the car's side and the edge of the asphalt
_CRAWL = 2.0  # m/s; the profile never goes lower
_USABLE_GRIP = 0.97  # one axle gives up before the other; this matches the cars on a skid pad
_SCRUB_SLIP = 0.5  # of the peak slip angle, at which tyres at their limit drag sideways force into the path

_PATH_POINT = np.dtype([(name, "f8") for name in ("curvature", "step", "slope", "slope_rate", "bank")])


@dataclass(frozen=True)
class ReferenceLap:
    time: float  # s, the par time
    speed: np.ndarray  # m/s at each station
    line: RacingLine
    step_times: np.ndarray  # s from each station to the next


_LAPS: weakref.WeakKeyDictionary[Track, dict[Car, ReferenceLap]] = weakref.WeakKeyDictionary()


def line_margin(car: Car) -> float:
    """Metres that the racing line keeps from the edges of the asphalt."""
    return car.body.width / 2 + EDGE_MARGIN


def narrowest(track: Track) -> float:
    return float((track.stations["left_width"] + track.stations["right_width"]).min())


def reference_lap(track: Track, car: Car) -> ReferenceLap:
    """The flying lap of a point mass with this car's grip, power and aerodynamics."""
    laps = _LAPS.setdefault(track, {})
    if car not in laps:
        margin, width = line_margin(car), narrowest(track)
        if width < 2 * margin:
            raise RaceError(
                f"Track {track.name!r} narrows to {width:.1f} m, and car {car.name!r} needs {2 * margin:.1f} m. "
                "Load the track with a greater `width` or `scale`."
            )
        line = racing_line(track, margin)
        speed, _ = speed_profile(track, car, line, line.curvature)
        step_times = 2 * line.step / (speed + np.roll(speed, -1))
        laps[car] = ReferenceLap(float(np.sum(step_times)), speed, line, step_times)
    return laps[car]


def speed_profile(
    track: Track,
    car: Car,
    line: RacingLine,
    curvature: np.ndarray,
    cornering: float = 1.0,
    braking: float = 1.0,
    slope_rate: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The speed reached at each station, and the most from which the car can still make every corner ahead.

    `cornering` and `braking` are the shares of the tyres' grip to use. `slope_rate` replaces the crests and dips
    that are worked out from the road's.
    """
    stations = track.stations
    path = np.empty(len(stations), _PATH_POINT)
    sine, cosine = np.sin(line.heading), np.cos(line.heading)
    slope = stations["slope"] + stations["bank_rate"] * line.offset
    path["curvature"], path["step"] = curvature, line.step
    path["slope"] = slope * cosine + stations["bank"] * sine
    path["bank"] = stations["bank"] * cosine - slope * sine
    path["slope_rate"] = (
        stations["slope_rate"] * cosine**2
        + 2 * stations["bank_rate"] * sine * cosine
        + stations["bank"] * (line.curvature - stations["curvature"]) * cosine
    )
    if slope_rate is not None:
        path["slope_rate"] = slope_rate
    reached, envelope = np.empty(len(path)), np.empty(len(path))
    _solve_profile(build_model(car), path, cornering, braking, reached, envelope)
    return reached, envelope


@kernel
def grip_limit(model: Record, pressing: float, cornering: float) -> float:
    """The acceleration that the tyres can give, when pressed down and cornering at these accelerations (m/s²)."""
    transfer = minimum(cornering * model.ride_height / (model.wheel_y[0] * pressing), 1.0)
    friction = _USABLE_GRIP * minimum(model.friction[0], model.friction[2])
    return friction * load_factor(model, pressing / GRAVITY * (1.0 + transfer * transfer)) * pressing


@kernel
def _demands(model: Record, point: Record, speed: float) -> tuple[float, float, float]:
    """At this speed: the cornering acceleration, the grip for it, and the acceleration with no pedal pressed."""
    upright = 1.0 / sqrt(1.0 + point.bank**2 + point.slope**2)
    turning, lifting = speed * speed * point.curvature, GRAVITY + speed * speed * point.slope_rate
    pressing = maximum((lifting - turning * point.bank) * upright + model.downforce * speed * speed / model.mass, 0.01)
    cornering = abs(turning + lifting * point.bank) * upright
    grip = grip_limit(model, pressing, cornering)
    scrub = cornering * _SCRUB_SLIP * model.peak_slip_angle[0] * minimum(cornering / grip, 1.0)
    resistance = model.drag * speed * speed / model.mass + model.rolling_resistance * pressing + scrub
    return cornering, grip, -resistance - GRAVITY * point.slope * upright


@inline
def _spare_grip(cornering: float, grip: float) -> float:
    return sqrt(maximum(grip * grip - cornering * cornering, 0.0))


@inline
def _corner_speed(model: Record, point: Record, share: float) -> float:
    possible, impossible = _CRAWL, MAX_SPEED
    for _ in range(16):
        speed = 0.5 * (possible + impossible)
        cornering, grip, _ = _demands(model, point, speed)
        if cornering < share * grip:
            possible = speed
        else:
            impossible = speed
    return possible


@inline
def _acceleration(model: Record, point: Record, speed: float, share: float) -> float:
    cornering, grip, coasting = _demands(model, point, speed)
    gear = gear_for(model, speed)
    spinning = (4.0 * model.wheel_inertia + model.engine_inertia * model.gear_ratio[gear] ** 2) / model.wheel_radius**2
    engine = (drive_force(model, speed, gear) + coasting * model.mass) / (model.mass + spinning)

    # Accelerating moves load to the rear axle, which helps if it is the one that drives.
    rear_weight = 2.0 * model.static_load[2] / (model.mass * GRAVITY)
    rear_drive = 2.0 * model.drive_share[2]
    spare = _spare_grip(cornering, share * grip)
    transfer = model.friction[2] * model.ride_height / model.wheelbase * spare / grip
    rear = rear_weight / maximum(rear_drive - transfer, 1e-3)
    front = (1.0 - rear_weight) / (1.0 - rear_drive + transfer + 1e-3) if rear_drive < 1.0 else 1.0
    return minimum(engine, spare * minimum(minimum(front, rear), 1.0) + coasting)


@entry
def _solve_profile(
    models: Records, path: Records, cornering_share: float, braking_share: float, reached: Records, envelope: Records
) -> None:
    model, count = models[0], len(path)
    brakes = total(load(model.brake_torque)) / (model.wheel_radius * model.mass)
    for index in range(count):
        envelope[index] = _corner_speed(model, path[index], cornering_share)
    # Each pass goes round twice, so that the end of the lap meets its start.
    for backwards in range(2 * count, 0, -1):
        index, later = (backwards - 1) % count, backwards % count
        cornering, grip, coasting = _demands(model, path[later], envelope[later])
        slowing = minimum(braking_share * _spare_grip(cornering, cornering_share * grip), brakes) - coasting
        entry_speed = sqrt(maximum(envelope[later] ** 2 + 2.0 * slowing * path[index].step, _CRAWL**2))
        envelope[index] = minimum(envelope[index], entry_speed)
    speed = minimum(envelope[0], 0.5 * MAX_SPEED)
    for onwards in range(2 * count):
        index = onwards % count
        reached[index] = speed = minimum(speed, envelope[index])
        gain = 2.0 * _acceleration(model, path[index], speed, cornering_share) * path[index].step
        speed = sqrt(maximum(speed * speed + gain, _CRAWL**2))
