"""What the stewards note about each car as it drives, so that no verdict rests on one instant."""

import math

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import Vec, maximum, minimum, sqrt
from gt_race_env.kernels.masks import members
from gt_race_env.kernels.maths import axes_of, dot, norm
from gt_race_env.kernels.packs import load
from gt_race_env.physics.constants import TICK, TICKS_PER_SECOND, TYRES_OUT_WHEN_OFF_COURSE
from gt_race_env.physics.queue import WALL_BIT
from gt_race_env.race.neighbours import neighbours
from gt_race_env.race.state import (
    BOT_TICKS,
    LONG_AGO,
    MAX_CARS,
    TRAIL_LENGTH,
    Heat,
    gap_to,
    model_of,
    plan_at,
)
from gt_race_env.track.locate import station_at

NOTE_TIME = BOT_TICKS * TICK  # s
MEMORY = 2 * TICKS_PER_SECOND  # for which odd braking or a trip off the road counts against a car
_SPUN = 0.7  # cosine of the angle between a car and the road; about 45°

_CAUTIOUS_PACE = 0.75  # of par speed; slowing to this for a corner is what the road may require
_TOWED_PACE = 1.1  # of par speed; elsewhere only more than this is a reason to brake
_PAR_SLOWING = 0.5  # m/s between two points, which marks the way into a corner
_NEEDLESS_BRAKING = 6.0  # m/s² beyond twice what is required
_SUDDEN_SLOWING = 0.04  # of par speed, lost under braking within the trail
_BRAKING_HORIZON = 4.0  # s
_HORIZON_POINTS = 12
_CLOSE_COMPANY = 0.5  # s; with a car this close ahead, any braking may be to avoid it
_LEVEL = 2.0  # m behind, up to which a car can be in the way
_PATH_MARGIN = 0.7  # m beside a car's path, within which another is in the way
_PATH_FORESIGHT = 1.0  # s of the other's sideways movement that counts towards that
_BRAKE_LIGHT_REACH = 1.5  # s; as _CLOSE_COMPANY, for a car that is braking or just was
REACTION_TICKS = TICKS_PER_SECOND // 2


@inline
def is_off_course(car: Record) -> bool:
    return car.tyres_out >= TYRES_OUT_WHEN_OFF_COURSE


@inline
def braking_of(car: Record) -> float:
    """How fast the car is slowing, in m/s²; zero if it is not."""
    velocity = load(car.velocity)
    return maximum(-dot(load(car.acceleration), velocity) / maximum(norm(velocity), 1.0), 0.0)


@kernel
def alignment_of(heat: Heat, car: Record) -> float:
    """The cosine of the angle between the car and the road."""
    station = heat.ribbon.stations[car.station]
    forward, _, _ = axes_of(load(car.orientation))
    return forward.x * station.tangent_x + forward.y * station.tangent_y


@inline
def has_spun(heat: Heat, car: Record) -> bool:
    return alignment_of(heat, car) < _SPUN


@inline
def has_lost_control(heat: Heat, car: Record) -> bool:
    return is_off_course(car) or car.hit & WALL_BIT != 0 or has_spun(heat, car)


@inline
def forward_speed(heat: Heat, car: Record, velocity: Vec) -> float:
    station = heat.ribbon.stations[car.station]
    return velocity.x * station.tangent_x + velocity.y * station.tangent_y


@inline
def pace_at(heat: Heat, car: Record, velocity: Vec) -> float:
    """The speed along the road, as a share of par's where the car is."""
    return forward_speed(heat, car, velocity) / plan_at(heat, car, car.station).par_speed


@kernel
def pace_of(heat: Heat, car: Record) -> float:
    return pace_at(heat, car, load(car.velocity))


@inline
def sideways_speed(heat: Heat, car: Record, velocity: Vec) -> float:
    station = heat.ribbon.stations[car.station]
    return velocity.y * station.tangent_x - velocity.x * station.tangent_y


@inline
def trail_slot(heat: Heat, notes_ago: int) -> int:
    """Where a car's trail holds an earlier note. Notes are a tenth of a second apart."""
    return (heat.race.tick // BOT_TICKS - notes_ago) % TRAIL_LENGTH


@kernel
def clear_record(heat: Heat, car: Record) -> None:
    """Give a car that has just been placed a clean past, as if it had come there at its present velocity."""
    car.wall_tick = car.off_course_tick = car.braking_tick = car.brake_test_tick = car.slowing_tick = LONG_AGO
    car.touch_tick = car.careless_tick = LONG_AGO
    for other_index in range(MAX_CARS):
        car.contact_tick[other_index] = LONG_AGO
    pace, sideways = pace_of(heat, car), sideways_speed(heat, car, load(car.velocity))
    forwards = pace * plan_at(heat, car, car.station).par_speed
    for notes_ago in range(TRAIL_LENGTH):
        slot, seconds = trail_slot(heat, notes_ago), notes_ago * NOTE_TIME
        car.trail_offset[slot], car.trail_pace[slot] = car.offset - sideways * seconds, pace
        car.trail_progress[slot] = car.progress - forwards * seconds


@inline
def _braking_for_road(heat: Heat, car: Record, speed: float) -> float:
    required, previous_par_speed = 0.0, plan_at(heat, car, car.station).par_speed
    for point in range(1, _HORIZON_POINTS + 1):
        distance = maximum(speed, 10.0) * _BRAKING_HORIZON * point / _HORIZON_POINTS
        par_speed = plan_at(heat, car, station_at(heat.ribbon, car.s + distance)[0]).par_speed
        slowing = par_speed < previous_par_speed - _PAR_SLOWING
        allowed = par_speed * (_CAUTIOUS_PACE * sqrt(minimum(car.grip, 1.0)) if slowing else _TOWED_PACE)
        required = maximum(required, (speed * speed - allowed * allowed) / (2.0 * distance))
        previous_par_speed = par_speed
    return required


@inline
def _is_in_the_way(heat: Heat, index: int, other_index: int, room: float, speed: float) -> bool:
    car, other = heat.cars[index], heat.cars[other_index]
    if room > _CLOSE_COMPANY * speed:
        return True  # paths that far apart may yet meet
    apart = other.offset - car.offset
    soon_apart = apart + _PATH_FORESIGHT * sideways_speed(heat, car, load(other.velocity) - load(car.velocity))
    abreast = model_of(heat, index).half_size[1] + model_of(heat, other_index).half_size[1]
    return apart * soon_apart < 0.0 or minimum(abs(apart), abs(soon_apart)) < abreast + _PATH_MARGIN


@inline
def _braking_for_traffic(heat: Heat, index: int, speed: float) -> float:
    car, required = heat.cars[index], 0.0
    for other_index in members(neighbours(heat, car, _LEVEL, speed * _BRAKING_HORIZON + 10.0)):
        other = heat.cars[other_index]
        gap = gap_to(heat, car, other)
        room = gap - model_of(heat, index).half_size[0] - model_of(heat, other_index).half_size[0]
        if not _is_in_the_way(heat, index, other_index, room, speed):
            continue
        warned = heat.race.tick - other.braking_tick < REACTION_TICKS
        if room < 1.0 + (_BRAKE_LIGHT_REACH if warned else _CLOSE_COMPANY) * speed:
            return math.inf
        required = maximum(required, (speed * speed - norm(load(other.velocity)) ** 2) / (2.0 * room))
    return required


@kernel
def is_braking_too_hard(heat: Heat, index: int) -> bool:
    """Whether the car is slowing far harder than the road and the traffic require."""
    car = heat.cars[index]
    excess = 0.5 * (braking_of(car) - _NEEDLESS_BRAKING)
    if excess <= 0.0 or car.hit != 0 or has_lost_control(heat, car):
        return False
    speed = norm(load(car.velocity))
    return excess > _braking_for_road(heat, car, speed) and excess > _braking_for_traffic(heat, index, speed)


@kernel
def _note_braking(heat: Heat, car: Record, pace: float) -> None:
    car.braking_tick = heat.race.tick
    for slot in range(TRAIL_LENGTH):
        if minimum(car.trail_pace[slot], 1.0) - pace > _SUDDEN_SLOWING:
            car.slowing_tick = heat.race.tick


@inline
def note_conduct(heat: Heat, index: int) -> None:
    """Extend the car's trail, and note braking that is sudden."""
    car, slot = heat.cars[index], trail_slot(heat, 0)
    pace = pace_of(heat, car)
    car.trail_offset[slot], car.trail_progress[slot], car.trail_pace[slot] = car.offset, car.progress, pace
    if car.brake > 0.0:
        _note_braking(heat, car, pace)
